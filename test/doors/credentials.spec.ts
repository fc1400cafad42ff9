import { createHmac } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { eventually } from '#launcher';
import { connect } from '#sdk';
import { type Bus, startBus } from '../support/bus';
import { TestClient, expectStatus } from '../support/test-client';
import { closeDoors, NatsClient, note, Socket } from '../support/doors';
import { inSeconds, JwtIssuer, newSigningKey } from '../support/jwt-issuer';

/** Long enough to connect within, on a loaded machine too. */
const SHORT_LIFE_SECONDS = 6;

const issuer = new JwtIssuer();
/** It changes its keys and goes down. */
const unsteady = new JwtIssuer();
let bus: Bus;

beforeAll(async () => {
  await Promise.all([issuer.start(), unsteady.start()]);
  const issuers = [
    { issuer: issuer.url, audience: 'remit' },
    { issuer: unsteady.url, audience: 'remit' },
    { issuer: 'never-reached', audience: 'remit', jwks_url: 'http://127.0.0.1:1/keys' },
  ];
  bus = await startBus({
    env: { REMIT_JWT_ISSUERS: JSON.stringify(issuers), REMIT_TRUSTED_PROXIES: '127.0.0.1, 10.0.0.0/8' },
  });
});
afterAll(async () => {
  await closeDoors();
  await bus?.stop();
  issuer.stop();
  unsteady.stop();
});

const withToken = (who: TestClient, token: string) => new TestClient({ ...who.credentials, token });
const loginOf = (id: string) => ({ issuer: issuer.url, subject: `sa:${id}` });
const withLogin = async (id: string, claims = {}) =>
  withToken(await bus.register(id, { login: loginOf(id) }), issuer.token(`sa:${id}`, claims));
const statusOf = async (who: TestClient) => (await who.once.get('/api/v1/whoami')).status;
const records = async (query: string) =>
  expectStatus(200, await bus.asAdmin.get(`/api/v1/audit?${query}`)).records;
const recorded = (query: string, expected: object[]) =>
  eventually(async () => expect(await records(query)).toMatchObject(expected));

describe('a JWT', () => {
  it('serves as the token on every door', async () => {
    const pod = await withLogin('pod', { groups: 'a large claim '.repeat(400) });
    expect((await pod.get('/api/v1/whoami')).body.agent).toMatchObject({ id: 'pod', login: loginOf('pod') });
    const socket = await Socket.subscribe(pod);
    const nats = await NatsClient.connect(pod);
    await nats.call('send', note(pod));
    expect(await socket.delivered(1)).toMatchObject([{ from: 'pod', delivery: { auth: 'token' } }]);
    const accept = { accept: 'application/json, text/event-stream' };
    expect((await pod.post('/mcp', { jsonrpc: '2.0', id: 1, method: 'tools/list' }, accept)).text).toContain(
      'inputSchema',
    );
    expect((await pod.get('/agents/pod/.well-known/agent-card.json')).status).toBe(200);
    const doors = ['http', 'websocket', 'nats', 'mcp', 'a2a'];
    await recorded(
      'type=access.login&agent=pod',
      doors.map((door) => ({ door, address: '127.0.0.1', login: loginOf('pod') })),
    );
  });

  it('is refused with its cause unless all of it is right', async () => {
    const pod = await withLogin('picky');
    const [, claims] = pod.token.split('.');
    const headed = (alg: string) =>
      `${Buffer.from(JSON.stringify({ alg, kid: issuer.keys[0]!.kid })).toString('base64url')}.${claims}`;
    const publicKey = issuer.keys[0]!.publicKey.export({ format: 'pem', type: 'spki' });
    const cases = [
      [issuer.token('sa:picky', { aud: 'other' }), '"aud"'],
      [issuer.token('sa:picky', { exp: inSeconds(-2) }), 'expired'],
      [issuer.token('sa:picky', { exp: inSeconds(-3600), aud: 'other' }), '"aud"'],
      [issuer.token('sa:picky', { exp: undefined }), '"exp"'],
      [issuer.token('sa:picky', { nbf: inSeconds(600) }), '"nbf"'],
      [issuer.token('sa:picky', { iss: 'other' }), 'not in REMIT_JWT_ISSUERS'],
      [issuer.token('sa:picky', {}, { ...newSigningKey(), kid: issuer.keys[0]!.kid }), 'signature'],
      [issuer.token('x'.repeat(513)), '"sub"'],
      [issuer.token('sa:nobody'), 'No identity has the subject "sa:nobody"'],
      [`${headed('none')}.`, 'alg'],
      [
        `${headed('HS256')}.${createHmac('sha256', publicKey).update(headed('HS256')).digest('base64url')}`,
        'alg',
      ],
    ];
    for (const [token, cause] of cases) {
      const { body } = await withToken(pod, token!).get('/api/v1/whoami');
      expect(body.error).toEqual({ code: 'UNAUTHENTICATED', message: expect.stringContaining(cause!) });
    }
    expect(await statusOf(withToken(pod, issuer.token('sa:picky', { iss: 'never-reached' })))).toBe(503);
  });

  it('stops working when the login is taken away, and cannot be traded for a token', async () => {
    const pod = await withLogin('leaver');
    const [socket, nats] = [await Socket.subscribe(pod), await NatsClient.connect(pod)];
    expect((await pod.post('/api/v1/agents/leaver/rotate', {})).status).toBe(403);
    expect((await nats.call('rotateToken', { id: 'leaver' })).error.code).toBe('FORBIDDEN');
    await bus.asAdmin.patch('/api/v1/agents/leaver', { login: null });
    expect(await socket.closed).toBe(4401);
    await nats.nats.closed();
    expect(await statusOf(pod)).toBe(401);
  });

  it('is what /mcp asks a client to get', async () => {
    const challenge = (await fetch(`${bus.url}/mcp`, { method: 'POST' })).headers.get('www-authenticate');
    const [, url] = /^Bearer resource_metadata="(.+)"$/.exec(challenge!)!;
    expect(await (await fetch(url!)).json()).toMatchObject({
      resource: `${bus.url}/mcp`,
      authorization_servers: [issuer.url, unsteady.url, 'never-reached'],
    });
  });
});

// These wait for an expiry, or for the next log line about a failure, so they run side by side.
describe('over time', () => {
  it.concurrent("a JWT follows its issuer's keys, and outlasts the issuer", async () => {
    const login = { issuer: unsteady.url, subject: 'sa:rolling' };
    const old = withToken(await bus.register('rolling', { login }), unsteady.token(login.subject));
    expect(await statusOf(old)).toBe(200);
    unsteady.keys = [newSigningKey()];
    await eventually(async () => (await statusOf(withToken(old, unsteady.token('sa:rolling')))) === 200);
    expect(await statusOf(old)).toBe(401);

    unsteady.isDown = true;
    const unknownKey = withToken(old, unsteady.token('sa:rolling', {}, newSigningKey()));
    await eventually(
      async () => (await statusOf(unknownKey)) === 401 && bus.logs().includes('answered with HTTP 503'),
    );
    expect(await statusOf(withToken(old, unsteady.token('sa:rolling')))).toBe(200);
  });

  it.concurrent('each connection ends with its token, unless the client has renewed it', async () => {
    const stranger = await bus.register('stranger');
    const expiries = {
      jwt: async (id: string) =>
        [
          await withLogin(id, { exp: inSeconds(SHORT_LIFE_SECONDS) }),
          async () => issuer.token(`sa:${id}`),
        ] as const,
      graced: async (id: string) => {
        const agent = await bus.register(id);
        const rotate = async () =>
          (await agent.post(`/api/v1/agents/${id}/rotate`, { grace_ms: SHORT_LIFE_SECONDS * 1000 })).body
            .token;
        return [agent, rotate] as const;
      },
    };
    const followed = Object.entries(expiries).map(async ([id, make]) => {
      const [old, nextToken] = await make(id);
      const [left, renewed, nats] = await Promise.all([
        Socket.subscribe(old, { receive: false }),
        Socket.subscribe(old),
        NatsClient.connect(old),
      ]);
      const token = await nextToken();
      expect(await left.ask({ type: 'renew', token: stranger.token })).toMatchObject({
        error: { code: 'UNAUTHENTICATED' },
      });
      expect(await renewed.ask({ type: 'renew', token })).toMatchObject({ type: 'result' });
      expect((await nats.call('whoami')).agent.id).toBe(id);
      const later = await NatsClient.connect(old);

      expect(await left.closed).toBe(4401);
      await Promise.all([nats.nats.closed(), later.nats.closed()]);
      expect(await statusOf(old)).toBe(401);
      await withToken(old, token).send(note(old, 'still here'));
      expect(await renewed.delivered(1)).toMatchObject([{ body: 'still here' }]);
    });
    const expires_at = new Date(inSeconds(SHORT_LIFE_SECONDS) * 1000).toISOString();
    const brief = await bus.register('brief', { expires_at });
    const poll = brief.receive({ wait: 60 });
    await eventually(async () => (await statusOf(brief)) === 401);
    await stranger.send(note(brief, 'too late'));
    expect(await poll).toEqual([]);
    await Promise.all(followed);
  });

  it.concurrent('the SDK outlives a JWT in a file that is kept fresh, on the same socket', async () => {
    const first = await withLogin('projected', { exp: inSeconds(SHORT_LIFE_SECONDS) });
    const tokenFile = join(bus.dir, 'projected-token');
    writeFileSync(tokenFile, `${first.token}\n`);
    const agent = await connect({ url: bus.url, tokenFile });
    writeFileSync(tokenFile, issuer.token('sa:projected'));
    await eventually(async () => (await statusOf(first)) === 401);
    expect((await agent.call('whoami', {})).agent.id).toBe('projected');
    expect(await records('type=request.refused&agent=projected')).toMatchObject([{ door: 'http' }]);
    await agent.close();
  });

  it.concurrent(
    'the SDK goes on after an agent rotates its own file, or a callback gives a new token',
    async () => {
      const creds = bus.credentialsFile(await bus.register('turning'));
      const token = () => JSON.parse(readFileSync(creds, 'utf8')).token;
      const agents = [await connect({ creds }), await connect({ url: bus.url, token: async () => token() })];
      const old = token();
      expect(
        await bus.cli(['agent', 'rotate', 'turning', '--creds', creds, '--expires-in', '1d']),
      ).toMatchObject({ code: 0 });
      expect(token()).not.toBe(old);
      for (const agent of agents) {
        expect((await agent.call('whoami', {})).agent.expires_at).toEqual(expect.any(String));
        expect(await agent.artifacts.put('text')).toMatchObject({ bytes: 4 });
        await agent.close();
      }
    },
  );
});

describe('the log', () => {
  it('names a disabled agent, and takes the address from trusted proxies only', async () => {
    const agent = await bus.register('benched', { disabled: true });
    await agent.get('/api/v1/whoami', { 'x-forwarded-for': '192.0.2.1, 198.51.100.7, 10.1.2.3' });
    await agent.get('/api/v1/whoami', { 'x-forwarded-for': 'any text' });
    await recorded('type=request.refused&agent=benched', [
      { address: '198.51.100.7' },
      { address: '127.0.0.1' },
    ]);
  });

  it("has each export, and an overseer's reads of bodies once", async () => {
    const [auditor, writer] = [
      await bus.register('reader', { role: 'auditor' }),
      await bus.register('writer'),
    ];
    const { ref } = (await writer.send(note(writer))).body;
    for (let round = 0; round < 2; round++) {
      for (const who of [auditor, writer])
        expectStatus(200, await who.post('/api/v1/call/getMessage', { ref }));
      for (const path of ['audit', 'audit?bodies=true', 'audit/export?bodies=false', 'audit/proof?index=1'])
        await auditor.get(`/api/v1/${path}`);
    }
    await recorded('type=access.read&agent=reader', [
      { operation: 'getMessage', target: ref },
      { operation: 'searchAudit' },
    ]);
    const files = [
      { operation: 'exportAudit', bodies: false, address: '127.0.0.1' },
      { operation: 'proveAudit', bodies: true, target: '1' },
    ];
    await recorded('type=access.export&agent=reader', [...files, ...files]);
    expect(await records('type=access.read&agent=writer')).toEqual([]);
  });

  it('can be shipped with a token that reads no bodies', async () => {
    const shipper = await bus.register('shipper', { role: 'auditor', reads_bodies: false });
    for (const path of ['audit', 'audit/export?bodies=false', 'audit/checkpoint'])
      expectStatus(200, await shipper.get(`/api/v1/${path}`));
    for (const path of [
      'audit?bodies=true',
      'audit/export',
      'audit/proof?index=1',
      'a2a/tasks',
      'overview/messages',
      `artifacts/${'a'.repeat(64)}`,
    ])
      expectStatus(403, await shipper.get(`/api/v1/${path}`));
  });
});
