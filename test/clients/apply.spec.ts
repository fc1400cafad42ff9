import { mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { generateToken, hashToken } from '#protocol';
import { type Bus, TestClient, expectStatus, startBus } from '../support';

let bus: Bus;
beforeAll(async () => (bus = await startBus()));
afterAll(() => bus?.stop());

const apply = (input: string, ...args: string[]) =>
  bus.cli(['apply', '-f', '-', '--json', ...args], { as: bus.admin, input });
const changes = async (input: string) => JSON.parse((await apply(input)).stdout).agents;
const agent = async (id: string) => (await bus.asAdmin.get(`/api/v1/agents/${id}`)).body;

it('creates what the file names, and changes nothing the second time', async () => {
  const token = generateToken();
  const file = `
agents:
  - id: lead
    trust_level: 3
    channels: [releases]
  - id: on-call
    role: human
    token_sha256: '${hashToken(token)}'
`;
  expect(await changes(file)).toEqual([
    { id: 'lead', change: 'created', credentials_file: 'lead.creds.json' },
    { id: 'on-call', change: 'created' },
  ]);
  // As an editor on Windows saves it.
  expect(await changes(`\ufeff${file.replaceAll('\n', '\r\n')}`)).toEqual([
    { id: 'lead', change: 'unchanged' },
    { id: 'on-call', change: 'unchanged' },
  ]);
  expect(await changes(`# The team${file.replaceAll('\n', '\r')}`)).toHaveLength(2);
  const saved = join(bus.dir, 'lead.creds.json');
  expect(statSync(saved).mode & 0o777).toBe(0o600);
  const whoami = async (credentials: any) =>
    expectStatus(200, await new TestClient(credentials).get('/api/v1/whoami')).agent;
  expect(await whoami(JSON.parse(readFileSync(saved, 'utf8')))).toMatchObject({
    trust_level: 3,
    channels: ['releases'],
  });
  expect(await whoami({ ...bus.admin, token })).toMatchObject({ id: 'on-call', role: 'human' });
});

it('resets what is left out, but keeps a key and keeps out whoever was shut out', async () => {
  await bus.register('signer', { trust_level: 4, disabled: true }, { signed: true });
  const { public_key } = await agent('signer');
  expect(await changes('agents: [{ id: signer, capabilities: [lint] }]')).toEqual([
    { id: 'signer', change: 'updated', fields: ['trust_level', 'capabilities'] },
  ]);
  expect(await agent('signer')).toMatchObject({ trust_level: 1, disabled: true, public_key });
});

it('gives the line of every problem, and applies nothing', async () => {
  const { code, stderr } = await apply(
    'agents:\n  - id: fine\n  - id: a\n    trust_levl: 2\n  - id: fine\n---\nagents:\n  - id: b\n    trust_level: 9\n',
  );
  expect(code).toBe(2);
  expect(stderr).toMatch(
    /-:4: "trust_levl".*did you mean "trust_level".*\n-:5: id fine is used twice\n-:9: trust_level is too big/,
  );
  expect((await agent('fine')).error.code).toBe('NOT_FOUND');
});

it.each([
  ['', 'lists no agents'],
  ['- id: a', 'must have a list under "agents"'],
  ['agents:\n\t- id: a', '-:2: Tabs are not allowed'],
  ['agents: [*missing]', 'missing'],
])('refuses %j', async (input, cause) => {
  expect(await apply(input)).toMatchObject({ code: 2, stderr: expect.stringContaining(cause) });
});

it('applies nothing if it would have to stop half-way', async () => {
  await bus.register('gone');
  await bus.asAdmin.delete('/api/v1/agents/gone');
  expect(await apply('agents: [{ id: early }, { id: gone }]')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('gone was revoked'),
  });
  mkdirSync(join(bus.dir, 'out'));
  writeFileSync(join(bus.dir, 'out/late.creds.json'), 'precious');
  expect(await apply('agents: [{ id: early }, { id: late }]', '--out-dir', 'out')).toMatchObject({ code: 2 });
  expect((await agent('early')).error.code).toBe('NOT_FOUND');
});

it('says what it would do, makes no secret for a login, and prunes by disabling', async () => {
  const login = { issuer: 'https://issuer.example', subject: 'system:serviceaccount:ci:pod' };
  await bus.register('retired', { login });
  await bus.register('kept');
  const file = JSON.stringify({
    agents: [
      { id: 'pod', login },
      { id: 'kept', trust_level: 2 },
    ],
  });
  const planned = JSON.parse((await apply(file, '--prune', '--dry-run')).stdout).agents;
  expect(planned.slice(-2)).toEqual([
    { id: 'pod', change: 'created' },
    { id: 'kept', change: 'updated', fields: ['trust_level'] },
  ]);
  expect(planned).toContainEqual({ id: 'retired', change: 'pruned' });
  expect(await agent('retired')).toMatchObject({ disabled: false });

  expect(JSON.parse((await apply(file, '--prune')).stdout).agents).toEqual(planned);
  expect(await agent('retired')).toMatchObject({ disabled: true, revoked: false });
  expect(await agent('pod')).toMatchObject({ login });
  expect(await agent('admin')).toMatchObject({ disabled: false });
});

it.each([
  ['[{id: one}]', '1 identity'],
  ['[{id: one}, {id: two}]', '2 identities'],
])('checks %s with no credentials', async (agents, count) => {
  const { stdout } = await bus.cli(['apply', '-f', '-', '--check'], { input: `agents: ${agents}` });
  expect(stdout).toContain(`is valid: ${count}.`);
});
