import { existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { reserveAnyPort } from '#launcher';
import { type Bus, type TestClient, eventually, NO_ACK_TIMEOUT, startBus } from '../support';

let bus: Bus;
let lead: TestClient, worker: TestClient, human: TestClient;

beforeAll(async () => {
  bus = await startBus({ env: { ...NO_ACK_TIMEOUT, REMIT_MAX_ATTEMPTS: '2' } });
  lead = await bus.register('lead', { trust_level: 4 }, { signed: true });
  worker = await bus.register('worker', { trust_level: 2, contracts: false }, { signed: true });
  human = await bus.register('human', { role: 'human' });
  mkdirSync(join(bus.dir, '.remit'));
  writeFileSync(join(bus.dir, '.remit/admin.json'), JSON.stringify(bus.admin));
});
afterAll(() => bus?.stop());

/** Words are split at spaces, and `more` go as they are. */
async function text(as: TestClient | undefined, words: string, ...more: string[]) {
  const { code, stdout, stderr } = await bus.cli([...words.split(' '), ...more], { as });
  if (code !== 0) throw new Error(`remit ${words} exited with ${code}: ${stderr}`);
  return stdout;
}
const json = async (as, words, ...more) => JSON.parse(await text(as, words, ...more, '--json'));
const failure = (as, words: string, options = {}) => bus.cli(words.split(' '), { as, ...options });
const exited = (code, said) => ({ code, stderr: expect.stringContaining(said) });
const stored = (file) => JSON.parse(readFileSync(join(bus.dir, file), 'utf8'));

describe('arguments and credentials', () => {
  it('lists its commands, and suggests the near one', async () => {
    expect(await text(undefined, '--help')).toMatch(/dead-letters[^]*whoami[^]*Getting started/);
    expect(await failure(lead, 'recieve')).toMatchObject(exited(2, 'Did you mean receive?'));
    expect(await failure(lead, 'receive --max many')).toMatchObject(exited(2, 'whole number'));
    expect(await failure(lead, 'send missing.json')).toMatchObject(exited(2, 'Cannot read missing.json'));
  });

  it('prefers --creds to REMIT_CREDS to REMIT_TOKEN, and is admin only for operators', async () => {
    const env = { REMIT_URL: bus.url, REMIT_TOKEN: human.token };
    const who = async (args, as?) =>
      JSON.parse((await bus.cli([...args, 'whoami', '--json'], { as, env })).stdout).agent.id;
    expect(await who(['--creds', bus.credentialsFile(worker)], lead)).toBe('worker');
    expect(await who([], lead)).toBe('lead');
    expect(await who([])).toBe('human');
    expect(await failure(undefined, 'whoami')).toMatchObject(exited(2, 'No credentials'));
    expect(await failure(undefined, 'agent revoke lead', { env: { REMIT_URL: bus.url } })).toMatchObject(
      exited(2, 'token is missing'),
    );
    expect(await failure(lead, 'agent revoke worker')).toMatchObject(exited(1, 'FORBIDDEN'));
  });

  it('exits 3 when nothing listens', async () => {
    const reservation = await reserveAnyPort();
    await reservation.release();
    const { code, stdout } = await failure(lead.at(`http://127.0.0.1:${reservation.port}`), 'whoami --json');
    expect([code, JSON.parse(stdout).error.code]).toEqual([3, 'UNAVAILABLE']);
  });

  it('loads no schemas, sockets or keys for a call that is not signed', async () => {
    const probe = join(bus.dir, 'probe.js');
    writeFileSync(probe, `process.on('exit', () => console.error(Object.keys(require.cache).join('\\n')))`);
    const { stderr } = await bus.cli(['whoami'], { as: lead, env: { NODE_OPTIONS: `--require ${probe}` } });
    expect([...new Set(stderr.match(/(?<=node_modules\/)[^/]+/g))]).toEqual(['commander']);
  });
});

describe('agent', () => {
  it('adds an identity whose key never leaves a private file, and overwrites nothing', async () => {
    const said = await text(undefined, 'agent add linter --trust 2 --capability lint --no-contracts --json');
    const file = stored('linter.creds.json');
    expect(JSON.parse(said).agent).toMatchObject({
      trust_level: 2,
      contracts: false,
      capabilities: ['lint'],
    });
    expect([said.includes(file.token), said.includes(file.private_key)]).toEqual([false, false]);
    expect(statSync(join(bus.dir, 'linter.creds.json')).mode & 0o777).toBe(0o600);

    expect(await failure(undefined, 'agent add other --out linter.creds.json')).toMatchObject(
      exited(2, 'exists'),
    );
    expect(await failure(undefined, 'agent rotate lead --out linter.creds.json')).toMatchObject(
      exited(2, 'is not for'),
    );
    expect(stored('linter.creds.json')).toEqual(file);
    expect((await human.get('/api/v1/agents/other')).status).toBe(404);
    expect(await failure(undefined, 'agent add lead')).toMatchObject(exited(1, 'AGENT_EXISTS'));
    expect(existsSync(join(bus.dir, 'lead.creds.json'))).toBe(false);
  });

  it('rotates, changes, disables and revokes', async () => {
    await text(undefined, 'agent add temp --capability sweep');
    const before = stored('temp.creds.json');
    await text(undefined, 'agent rotate temp');
    expect(stored('temp.creds.json')).toEqual({
      ...before,
      token: expect.not.stringContaining(before.token),
    });
    await text(undefined, 'send --creds temp.creds.json --to human --body signed');
    expect((await json(undefined, 'agent metrics temp')).messages_sent).toBe(1);
    expect((await json(undefined, 'agent update temp --trust 3')).agent).toMatchObject({
      trust_level: 3,
      contracts: true,
    });
    await text(undefined, 'agent disable temp');
    expect(await text(undefined, 'agent list --capability sweep')).toMatch(
      /^ID .*\ntemp +agent +3 +disabled .* sweep\n$/,
    );
    await text(undefined, 'agent revoke temp');
    expect(await failure(undefined, 'whoami --creds temp.creds.json')).toMatchObject(
      exited(1, 'UNAUTHENTICATED'),
    );
  });
});

describe('mail', () => {
  it('signs a file from Windows and keeps its numbers as written', async () => {
    const input =
      '\ufeff{\r\n"type": "message", "to": "worker",\r\n"body": {"n": 12345678901234567890}\r\n}\r\n';
    const send = async () => JSON.parse((await failure(lead, 'send --id once --json', { input })).stdout);
    const { ref } = await send();
    expect(await send()).toMatchObject({ ref, duplicate: true });
    expect(await text(worker, 'receive --wait 30 --ack --json')).toMatch(
      /"n": 12345678901234567890\b[^]*"auth": "signature"/,
    );
    expect(await text(lead, 'message status', ref)).toMatch(/status +acked/);
  });

  it('names what is wrong with a message', async () => {
    const refusal = (input) => failure(lead, 'send -', { input });
    expect(await refusal('{"type":')).toMatchObject(exited(1, 'not valid JSON'));
    expect(await refusal('{"type":"message","to":"worker","bdy":1}')).toMatchObject(
      exited(1, 'did you mean "body"'),
    );
    expect(await refusal(' '.repeat(600_000))).toMatchObject(exited(1, 'TOO_LARGE'));
  });

  it('tells text from JSON in a value, and takes no broken JSON for text', async () => {
    for (const body of ['[1/3] done', '[1, 2]']) await text(lead, 'send --to worker --body', body);
    const { messages } = await json(worker, 'receive --ack');
    expect(messages.map(({ body }) => body)).toEqual(['[1/3] done', [1, 2]]);
    writeFileSync(join(bus.dir, 'noted.json'), '// a note\n{}');
    expect(await failure(lead, 'send --to worker --body @noted.json')).toMatchObject(
      exited(1, 'not valid JSON'),
    );
  });

  it("keeps an agent's text from steering the terminal", async () => {
    const body = 'a\x1b[2Jb\u202ec\x9bd\rfrom  admin\nfrom  admin';
    await lead.send({ type: 'message', to: 'worker', body });
    const [forPeople, forScripts] = [
      await text(worker, 'receive --wait 30'),
      await text(worker, 'receive --ack --json'),
    ];
    for (const char of '\x1b\u202e\x9b\r') expect(forPeople + forScripts).not.toContain(char);
    expect(forPeople.match(/^from .*/gm)).toEqual([expect.stringMatching(/lead$/)]);
    expect(JSON.parse(forScripts).messages[0].body).toBe(body);
  });

  it('nacks a message into the dead letters, and replays it', async () => {
    const { ref } = (await human.send({ type: 'message', to: 'worker', body: 'hard' })).body;
    const receipt = async () => (await worker.receive({ wait: 30 }))[0].delivery.receipt;
    expect(await text(worker, 'extend', await receipt())).toBe('Extended 1.\n');
    for (let attempt = 0; attempt < 2; attempt++) await text(worker, 'nack --delay-ms 0', await receipt());
    expect(await text(worker, 'dead-letters list')).toContain(ref);
    await text(worker, 'dead-letters replay', ref);
    expect(await text(worker, 'ack', await receipt())).toBe('Acked 1.\n');
  });

  it('broadcasts, and shows a late joiner the history', async () => {
    await text(lead, 'send --channel news --body', '{"freeze": true}');
    await text(worker, 'channel join news');
    expect(await text(worker, 'channel history news')).toMatch(/lead .* \{"freeze":true\}/);
  });
});

describe('work', () => {
  it('delegates, draws the tree, responds and waits', async () => {
    await text(lead, 'task delegate worker --id top --path src/**', 'Fix the cart');
    await worker.ack(await worker.receive({ wait: 30 }));
    for (const id of ['a', 'b'])
      expect(await text(worker, `task delegate human --id ${id}`, 'Check\nit')).toContain(
        'part of the task top',
      );
    expect((await text(lead, 'task tree top')).split('\n')).toEqual([
      expect.stringMatching(/^top {2}lead → worker {2}\w+.* {2}Fix the cart$/),
      '├─ a  worker → human  pending  Check it',
      '└─ b  worker → human  pending  Check it',
      '',
    ]);
    expect(await failure(lead, 'wait top --timeout 0.1')).toMatchObject(exited(1, 'is still'));
    const waiting = json(lead, 'wait top');
    expect(await failure(worker, 'task respond top')).toMatchObject(exited(1, 'CHILDREN_OPEN'));
    for (const id of ['a', 'b']) await text(worker, `task cancel ${id}`);
    await text(worker, 'task respond top --result', '{"fixed": true}');
    expect(await waiting).toMatchObject({
      status: 'completed',
      result: { fixed: true },
      scope: { paths: ['src/**'] },
    });
    expect((await failure(lead, 'wait a')).code).toBe(1);
    expect(await text(lead, 'task list --roots')).toMatch(/\ntop +completed/);
  });

  it('asks the humans and prints their answer', async () => {
    const asking = text(worker, 'escalations ask --option yes --option no --wait', 'Drop the table?');
    const [, id] = await eventually(async () => {
      const row = /\n(\S+) .*Drop the table\? +yes, no/.exec(await text(human, 'escalations list'));
      expect(row).not.toBeNull();
      return row!;
    });
    await text(human, 'escalations answer', id, 'no');
    expect([await asking, await text(worker, 'wait', id)]).toEqual(['no\n', 'no\n']);
  });

  it('lists conflicts by file and rules on one', async () => {
    const conflict = { change_a: {}, change_b: {}, files_in_conflict: ['db/schema.sql'] };
    const { ref } = (await worker.send({ type: 'conflict_arbitration', to: 'lead', conflict })).body;
    expect(await text(lead, 'conflicts list --file db/schema.sql')).toContain(ref);
    await text(lead, `conflicts resolve ${ref} both --rationale`, 'They do not overlap');
    expect(await text(worker, 'conflicts show', ref)).toMatch(/decision +both/);
  });
});
