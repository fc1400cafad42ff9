import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { generatedFiles } from '#launcher/deployment';
import { VERSION } from '#protocol';
import { loadSettings, SETTING_NAMES } from '#service/settings';
import { type Bus, eventually, startBus } from '../support';

/** Keeps deploy/ and its docs level with the code. The checks that need Helm are under test/deploy. */

const read = (path: string) => readFileSync(join(__dirname, '../..', path), 'utf8');
const chart = (path: string) => read(`deploy/helm/remit/${path}`);
const matches = (text: string, pattern: RegExp) => [...text.matchAll(pattern)].map(([, found]) => found!);

it.each(Object.entries(generatedFiles()))('has %s as `npm run generate` writes it', (path, text) => {
  expect(read(path)).toBe(text);
});

it("gives the chart the package's version", () => {
  expect(parse(chart('Chart.yaml')).appVersion).toBe(VERSION);
});

it('documents each setting with its default', () => {
  const rows = [...read('docs/settings.md').matchAll(/^\| `(\w+)` *\| (?:`(.+?)`)?/gm)];
  expect(rows.map(([, name]) => name).sort()).toEqual([...SETTING_NAMES].sort());
  const documented = rows.filter(([, , value]) => value).map(([, name, value]) => [name, value]);
  const defaults = loadSettings({});
  expect(loadSettings(Object.fromEntries(documented))).toEqual(defaults);
  expect(documented).toHaveLength(Object.keys(defaults).length);
});

it("offers in the chart's schema each setting that the chart does not set itself", () => {
  const offered = Object.keys(JSON.parse(chart('values.schema.json')).properties.settings.properties);
  const templates = chart('templates/services.yaml') + chart('templates/_connections.tpl');
  const own = matches(templates, /\b((?:REMIT|NATS|REDIS)_\w+)/g);
  expect([...new Set([...offered, ...own])].sort()).toEqual([...SETTING_NAMES].sort());
});

it('links each alert to a section of the runbook', () => {
  const { rules } = parse(chart('files/alerts.yaml')).groups[0];
  const sections = matches(read('docs/runbook.md'), /^### (\w+)$/gm);
  expect(rules.map(({ alert, annotations }: any) => [alert, annotations.runbook_url])).toEqual(
    sections.map((name) => [name, `docs/runbook.md#${name.toLowerCase()}`]),
  );
});

describe('a running bus', () => {
  let bus: Bus;
  beforeAll(async () => (bus = await startBus()));
  afterAll(() => bus?.stop());

  const scrape = async (token = bus.asAdmin.token) =>
    (
      await fetch(`${bus.url}/metrics`, { headers: token ? { authorization: `Bearer ${token}` } : {} })
    ).text();

  it('serves exactly the metrics that the runbook lists', async () => {
    const listed = matches(read('docs/runbook.md'), /^\| `(remit_\w+)`/gm);
    expect(matches(await scrape(), /^# TYPE (remit_\w+)/gm).sort()).toEqual(listed.sort());
  });

  it('serves each series that a rule or a panel selects', async () => {
    const worker = await bus.register('worker');
    await bus.asAdmin.send({ type: 'task_delegation', to: 'worker', task: { id: 't', description: 'Look' } });
    await worker.send({ type: 'task_response', task_id: 't', status: 'rejected' });
    await fetch(`${bus.url}/api/v1/whoami`, { headers: { authorization: 'Bearer wrong' } });
    const selectors = [
      ...(chart('files/alerts.yaml') + chart('files/panels.yaml')).matchAll(
        /(\w+)\{job="remit",?(\w+="\w+")?/g,
      ),
    ];
    expect(selectors.length).toBeGreaterThan(40);
    await eventually(async () => {
      const lines = (await scrape()).split('\n');
      const isServed = ([, name, label = '']: RegExpExecArray) =>
        name === 'up' || lines.some((line) => line.split(/[{ ]/)[0] === name && line.includes(label));
      expect(selectors.filter((selector) => !isServed(selector)).map(([text]) => text)).toEqual([]);
    });
  });

  it('names agents in /metrics only to those who may read everything', async () => {
    const [agent, auditor] = [
      await bus.register('unlisted'),
      await bus.register('watcher', { role: 'auditor' }),
    ];
    await bus.asAdmin.send({
      type: 'task_delegation',
      to: 'unlisted',
      task: { id: 'u', description: 'Look' },
    });
    await eventually(async () =>
      expect(await scrape(auditor.token)).toContain('remit_inbox_messages{agent="unlisted"} 1'),
    );
    for (const token of ['', 'wrong', agent.token]) {
      const page = await scrape(token);
      expect(page).toContain('remit_backlog_messages{state="queued"}');
      expect(page).not.toContain('unlisted');
    }
  });

  it("has every public path in the chart's Ingress, and /metrics not", async () => {
    const { Exact, Prefix } = parse(chart('files/public-paths.yaml'));
    const passes = (path: string) =>
      Exact.includes(path) ||
      Prefix.some((prefix: string) => `${path}/`.startsWith(`${prefix.replace(/\/$/, '')}/`));
    const operations = Object.keys((await bus.asAdmin.get('/openapi.json')).body.paths);
    const screens = matches(
      /const SCREENS = .*/.exec(read('apps/gateway/src/dashboard/site.ts'))![0],
      /'(.+?)'/g,
    );
    const doors = [
      '/a2a/ws',
      '/mcp',
      '/agents/lead/.well-known/agent-card.json',
      '/assets/main.js',
      '/openapi.json',
    ];
    expect([...operations, ...screens, ...doors].filter((path) => !passes(path))).toEqual([]);
    expect(passes('/metrics')).toBe(false);
  });
});
