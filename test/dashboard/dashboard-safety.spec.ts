import { source as axeSource } from 'axe-core';
import type { Browser, Page } from 'playwright-core';
import { type Bus, type TestClient, eventually, expectStatus, NO_ACK_TIMEOUT, startBus } from '../support';
import { BROWSER_SET_UP_MS, launchBrowser } from '../support/browser';
import {
  button,
  call,
  deadLetter,
  delegate,
  escalate,
  submitForVerification,
  Tabs,
} from '../support/dashboard';

/** Markup that names its field, so that each can be looked for. */
const markup = (field: string) => `<img src=x onerror=alert(1)><b id="made">${field}</b>&amp;`;
const TASK = markup('task id');

let bus: Bus, browser: Browser, tabs: Tabs;
let human: TestClient, worker: TestClient, outsider: TestClient;
let letter: string, submitted: string;

beforeAll(async () => {
  tabs = new Tabs((browser = await launchBrowser()));
  bus = await startBus({ env: { ...NO_ACK_TIMEOUT, REMIT_MAX_ATTEMPTS: '1' } });
  human = await bus.register('operator', { role: 'human' });
  outsider = await bus.register('outsider');
  worker = await bus.register('worker', {
    trust_level: 2,
    description: markup('about'),
    capabilities: [markup('capability')],
  });
  const helper = await bus.register('helper');

  const terms = {
    id: TASK,
    description: markup('description'),
    success_criteria: [markup('criterion')],
    repository: markup('repository'),
    escalation_path: markup('path'),
    scope: { actions: [markup('action')] },
  };
  const contract_id = await delegate(human, worker, terms, markup('context'));
  const findings = ['files_checked', 'commands_run', 'key_outputs', 'open_gaps'].map((list) => [
    list,
    [markup(list)],
  ]);
  const patch = {
    work_phase: 'executing',
    report_prose: markup('prose'),
    agent_status: { next_action: markup('next') },
    evidence_report: Object.fromEntries(findings),
  };
  await call(worker, 'fillContract', { contract_id, patch });
  await call(worker, 'addContractEntry', {
    contract_id,
    field: 'evidence_report.commands_run',
    value: 'rm\u00a0-r \u202efr\u200b\ufe0f\u{e0041}\nls',
  });
  await call(worker, 'requestApproval', {
    contract_id,
    commands: [`echo '${markup('command')}'`],
    rationale: markup('rationale'),
  });
  await escalate(worker, {
    question: markup('question'),
    reason: markup('reason'),
    options: [markup('option')],
    task_id: TASK,
  });
  submitted = await delegate(worker, helper, {
    id: 'part',
    description: markup('goal'),
    verifier: 'operator',
  });
  await submitForVerification(helper, submitted, markup('result'));
  await call(worker, 'joinChannel', { name: markup('channel'), agent: 'worker' });
  expectStatus(
    202,
    await worker.send({ type: 'context_broadcast', channel: markup('channel'), context: markup('news') }),
  );
  await worker.send({ type: 'task_cancel', task_id: '<b id=made>refusal</b>' });
  letter = await deadLetter(worker, await bus.register('flaky'), { note: '<b id=made>body</b>\u202e' });
}, BROWSER_SET_UP_MS);
afterEach(async () => expect(await tabs.close()).toEqual([]));
afterAll(() => Promise.all([browser?.close(), bus?.stop()]));

async function expectShown(page: Page, ...texts: string[]) {
  await eventually(async () => {
    const shown = await page.locator('body').innerText();
    expect(texts.filter((text) => !shown.includes(text))).toEqual([]);
  });
  expect(await page.locator('#made, img[src=x]').count()).toBe(0);
}

const expectFields = (page: Page, ...fields: string[]) => expectShown(page, ...fields.map(markup));

it('serves each screen and asset under a strict policy', async () => {
  for (const path of ['/', '/flows', '/assets/app.js']) {
    const { status, headers } = await fetch(bus.url + path);
    expect(status).toBe(200);
    expect(headers.get('content-security-policy')).toMatch(
      /^default-src 'none'; script-src 'self'; style-src 'self';/,
    );
    expect(headers.get('x-content-type-options')).toBe('nosniff');
  }
  expect((await human.get('/assets/missing.js')).status).toBe(404);
});

it('shows markup as text in every field', async () => {
  const page = await tabs.open(human);
  await expectFields(page, 'question', 'reason', 'option', 'path', 'task id', 'command', 'rationale', 'goal');
  await page.getByRole('link', { name: 'Read it' }).click();
  await expectShown(page, '<b id=made>body</b>U+202E');
  await page.goBack();
  await page.getByRole('link', { name: 'Review the changes and evidence' }).click();
  await expectFields(page, 'result');
  await page.keyboard.press('Escape');

  await page.getByRole('link', { name: 'Delegations' }).click();
  await page.getByRole('link', { name: markup('description') }).click();
  await expectFields(
    page,
    'task id',
    'prose',
    'next',
    'files_checked',
    'commands_run',
    'key_outputs',
    'open_gaps',
  );
  expect(await page.locator('.commands_run mark').allTextContents()).toEqual([
    'U+00A0',
    'U+202E',
    'U+200B U+FE0F U+E0041 U+000A',
  ]);
  await page.getByRole('radio', { name: 'Terms' }).check();
  await expectFields(page, 'criterion', 'repository', 'action', 'context');
  await page.getByRole('radio', { name: 'Messages' }).check();
  await expectFields(page, 'criterion');

  await page.goto(`${bus.url}/flows`);
  await expectShown(
    page,
    markup('news'),
    markup('channel'),
    '<b id=made>refusal</b>',
    '#<img src=x onerror…',
  );
  await page.goto(`${bus.url}/agents?agent=worker`);
  await expectFields(page, 'about', 'capability', 'channel');
  await page.goto(`${bus.url}/audit?${new URLSearchParams({ about: TASK, type: 'task_delegation' })}`);
  await page.getByRole('link', { name: /^Record/ }).click();
  await expectShown(page, TASK, JSON.stringify(markup('description')));
});

it('offers each role only what it may do, and shows an agent only its own', async () => {
  const audited = await tabs.open(await bus.register('inspector', { role: 'auditor' }));
  await expectFields(audited, 'question', 'command', 'goal');
  expect(await audited.getByRole('button', { name: /Answer|Approve|Reject|Pass|Replay/ }).count()).toBe(0);

  const limited = await tabs.open(
    await bus.register('counter', { role: 'auditor', reads_bodies: false }),
    '/audit',
  );
  await limited
    .getByRole('link', { name: /^Record/ })
    .first()
    .click();
  await limited.locator('dialog .value').waitFor();
  expect(await limited.locator('nav span').allTextContents()).toEqual(['Agents', 'Audit']);

  const page = await tabs.open(outsider);
  await page.getByText('Nothing to decide').waitFor();
  expect(await page.getByRole('link', { name: 'Audit' }).count()).toBe(0);
  await page.keyboard.press('2');
  await page.getByText('No open tasks').waitFor();
  await page.keyboard.press('3');
  await expectShown(page, 'No traffic in this period', 'No recent message matches');
  expect((await outsider.post('/api/v1/call/getTree', { id: TASK })).status).toBe(404);
  expect((await call(outsider, 'getActivity', { agents: ['worker'] })).series).toEqual([]);

  await call(bus.asAdmin, 'revokeAgent', { id: 'outsider' });
  await page.getByRole('heading', { name: 'Sign in' }).waitFor();
});

it.each([
  ['light, on a desk', { colorScheme: 'light' }],
  ['dark, on a phone', { colorScheme: 'dark', viewport: { width: 375, height: 740 } }],
] as const)('passes axe and fits the window: %s', async (_name, options) => {
  const page = await tabs.open(human, '/', options);
  const views = {
    '/': '.commands',
    '/delegations': '.tree',
    '/flows': '.node',
    '/agents': '.sparkline',
    '/agents?view=pools': 'tbody',
    '/audit': 'tbody',
    '/?task=part&tab=timeline': 'dialog .gantt',
    [`/?message=${letter}`]: 'dialog .value',
    [`/?contract=${submitted}`]: 'dialog .timeline',
  };
  for (const [path, sign] of Object.entries(views)) {
    await page.goto(bus.url + path);
    await page.locator(`main ${sign}, ${sign}:not(header *)`).first().waitFor({ state: 'attached' });
    await page.evaluate(axeSource);
    const violations = await page.evaluate(
      'axe.run({ resultTypes: ["violations"] }).then(({ violations }) => violations.map(({ id, nodes }) => `${id}: ${nodes[0].html}`))',
    );
    const overflow = await page.evaluate('document.documentElement.scrollWidth > innerWidth');
    expect({ path, violations, overflow }).toEqual({ path, violations: [], overflow: false });
  }
});

it('says when the connection is lost, and has the same traffic after a restart', async () => {
  const flows = async () => {
    const { since, ...counts } = await call(human, 'getFlows', { minutes: 60 });
    return counts;
  };
  const before = await flows();
  expect(before.links).toContainEqual({ from: 'worker', to: 'flaky', messages: 1, dead_letters: 1 });
  const page = await tabs.open(human);
  await page.getByLabel('Your answer').fill('A draft');

  await bus.kill('all', 'SIGTERM');
  await page.getByRole('alert').getByText('Connection lost.').waitFor();
  await bus.start('all');
  await bus.ready();
  expect(await flows()).toEqual(before);
  await page.getByText('Connection lost.').waitFor({ state: 'detached' });
  await button(page, 'Answer').click();
  await page.getByText('operator answered: A draft').waitFor();
  expect((await call(human, 'listEscalations', { status: 'answered' })).escalations).toMatchObject([
    { answer: 'A draft' },
  ]);
});
