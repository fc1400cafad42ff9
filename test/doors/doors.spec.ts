import { spawn } from 'node:child_process';
import { createPublicKey, verify } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { createSigner, LIMITS, operations } from '#protocol';
import { type Bus, TestClient, eventually, startBus } from '../support';
import { bodies, closeDoors, collect, NatsClient, note, Socket, upTo } from '../support/doors';

let bus: Bus;
let count = 0;
const agent = (profile = {}, options = {}) => bus.register(`agent-${++count}`, profile, options);

/** Clients that say nothing, or too little. They wait out their time beside the other tests. */
let dawdlers: Promise<unknown[]>;
async function dawdle(text: string) {
  const socket = connect(Number(new URL(bus.url).port), '127.0.0.1');
  let answer = '';
  socket.on('data', (data) => (answer += data)).write(text);
  await once(socket, 'close');
  return answer;
}

beforeAll(async () => {
  bus = await startBus();
  const post = `POST /api/v1/a2a/send HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer ${bus.admin.token}\r\n`;
  dawdlers = Promise.all([
    dawdle(''),
    dawdle(post),
    dawdle(`${post}Content-Length: 100\r\n\r\n{`),
    Socket.open(bus.url).then(({ closed }) => closed),
  ]);
});
afterAll(() => closeDoors().then(() => bus?.stop()));

type Send = (text: string, signature?: string) => Promise<any>;

/** Each gives the refusal, or nothing. The drop box tells it in a notice, which a marker then follows. */
const DOORS: Record<string, (sender: TestClient) => Promise<Send>> = {
  http: async ({ credentials }) => {
    const unsigned = new TestClient({ ...credentials, private_key: undefined });
    return async (text, signature) =>
      (await unsigned.send(text, signature && { 'remit-signature': signature })).body.error;
  },
  websocket: async (sender) => {
    const socket = await Socket.subscribe(sender, { receive: false });
    return async (body, signature) =>
      (await socket.ask({ type: 'call', operation: 'send', body, signature })).error;
  },
  nats: async (sender) => {
    const client = await NatsClient.connect(sender);
    return async (text, signature) => (await client.call('send', text, signature)).error;
  },
  'drop box': async (sender) => {
    const client = await NatsClient.connect(sender);
    return async (text, signature) => {
      await client.drop(text, signature);
      await client.drop({ type: 'marker', id: 'marker' });
      const notices = await collect(sender, 1);
      if (notices[0].message_id === 'marker') return undefined;
      if (notices.length === 1) await collect(sender, 1);
      return notices[0].error;
    };
  },
};

describe.each(Object.entries(DOORS))('the %s door', (_, enter) => {
  it('carries a message byte for byte, with a byte order mark, CRLF and big integers', async () => {
    const [ann, bob] = [await agent(), await agent()];
    const body = '{"n": 9007199254740993, "f": 1.10,\r\n "s": "é😀\\u0000", "__proto__": {}}';
    const text = `\uFEFF{\r\n"type": "message", "to": "${bob.id}", "body": ${body}\r\n}\r\n`;
    expect(await (await enter(ann))(text)).toBeUndefined();
    const inbox = await bob.get('/api/v1/a2a/messages');
    expect(inbox.text).toContain(body);
    expect(inbox.body.messages).toMatchObject([{ from: ann.id, delivery: { attempt: 1, auth: 'token' } }]);
  });

  it('names what is wrong with bad input, changes nothing, and takes what comes next', async () => {
    const [ann, bob] = [await agent(), await agent()];
    const send = await enter(ann);
    const text = (more: object) => JSON.stringify(note(bob, 'good', more));
    for (const [bad, code, cause] of [
      ['{"type": ', 'INVALID_MESSAGE', 'not valid JSON'],
      ['', 'INVALID_MESSAGE', 'type must be one of'],
      [text({ to: 7 }), 'INVALID_MESSAGE', 'to must be of type string'],
      [text({ type: 'notice' }), 'INVALID_MESSAGE', 'type must be one of'],
      [text({ delivery: {} }), 'INVALID_MESSAGE', '"delivery" is not a known field'],
      [text({ to: 'nobody' }), 'UNKNOWN_RECIPIENT', 'nobody'],
      [text({ from: bob.id }), 'SENDER_MISMATCH', `credentials are ${ann.id}`],
      [text({ body: 'x'.repeat(LIMITS.bodyBytes) }), 'TOO_LARGE', '524288 bytes'],
      [text({}).replace('"good"', '['.repeat(64) + ']'.repeat(64)), 'INVALID_MESSAGE', 'limit is 64'],
    ]) {
      expect(await send(bad)).toMatchObject({ code, message: expect.stringContaining(cause) });
    }
    expect(await send(text({}))).toBeUndefined();
    expect(bodies(await bob.receive())).toEqual(['good']);
  });

  it('holds an identity with a key to its signature, which the recipient can check', async () => {
    const [ann, bob] = [await agent({}, { signed: true }), await agent()];
    const [send, sign] = [await enter(ann), createSigner(ann.credentials.private_key)];
    const text = `\uFEFF${JSON.stringify(note(bob, 'é', { id: 'm1', from: ann.id }))}\r\n`;
    const unnamed = JSON.stringify(note(bob));
    expect((await send(text)).code).toBe('BAD_SIGNATURE');
    expect((await send(text, sign(unnamed))).code).toBe('BAD_SIGNATURE');
    expect((await send(unnamed, sign(unnamed))).details.map(({ field }) => field)).toEqual(['id', 'from']);
    expect(await send(text, sign(text))).toBeUndefined();
    expect(await send(text, sign(text))).toBeUndefined();

    const messages = await bob.receive({ proof: 1 });
    expect(messages).toMatchObject([{ id: 'm1', delivery: { auth: 'signature' } }]);
    const [signed, signature] = ['signed', 'signature'].map((name) =>
      Buffer.from(messages[0].delivery.proof[name], 'base64'),
    );
    const x = Buffer.from(
      (await bob.get(`/api/v1/agents/${ann.id}`)).body.agent.public_key,
      'base64',
    ).toString('base64url');
    const key = createPublicKey({ key: { kty: 'OKP', crv: 'Ed25519', x }, format: 'jwk' });
    expect([signed.toString(), verify(null, signed, key, signature)]).toEqual([text, true]);
  });
});

describe('HTTP', () => {
  it("takes curl's default content type, and explains a wrong token, path or query", async () => {
    const ann = await agent();
    const form = { 'content-type': 'application/x-www-form-urlencoded' };
    expect((await ann.send(note(ann), form)).status).toBe(202);
    const answers = await Promise.all([
      ann.get('/api/v1/whoami', { authorization: 'Bearer wrong' }),
      ann.get('/api/v1/nothing'),
      ann.get('/api/v1/a2a/messages?max=many'),
      ann.get('/api/v1/a2a/messages/%E0'),
      ann.post('/api/v1/call/recieve'),
      ann.post('/api/v1/agents', { id: 'mine', role: 'admin' }),
      ann.send(Buffer.from('\uFEFF{}', 'utf16le')),
    ]);
    expect(answers.map(({ status, body }) => `${status} ${body.error.code} ${body.error.message}`)).toEqual(
      [
        /^401 UNAUTHENTICATED/,
        /^404 NOT_FOUND .*openapi/,
        /^400 INVALID_REQUEST .*max must be/,
        /^400 INVALID_REQUEST/,
        /^404 NOT_FOUND .*mean receive/,
        /^403 FORBIDDEN .*admin/,
        /^400 INVALID_MESSAGE .*UTF-8/,
      ].map((pattern) => expect.stringMatching(pattern)),
    );
  });

  it('describes every operation in OpenAPI, with its path parameters and no dangling reference', async () => {
    const { body: document, text } = await bus.asAdmin.get('/openapi.json');
    const described = Object.entries<any>(document.paths).flatMap(([path, methods]) =>
      Object.values<any>(methods).map(({ operationId, parameters }) => {
        const inPath = parameters.filter((each) => each.in === 'path').map(({ name }) => `{${name}}`);
        expect(inPath.sort()).toEqual((path.match(/{\w+}/g) ?? []).sort());
        return operationId;
      }),
    );
    expect(described).toEqual(expect.arrayContaining(Object.keys(operations)));
    for (const [, pointer] of text.matchAll(/"\$ref":"#\/?([^"]*)"/g))
      expect(document).toHaveProperty(pointer.split('/'));
  });

  it('leases nothing to a receive whose caller has gone', async () => {
    const bob = await agent({ auto_ack: true });
    const headers = { authorization: `Bearer ${bob.token}` };
    await expect(
      fetch(`${bus.url}/api/v1/a2a/messages?wait=60`, { headers, signal: AbortSignal.timeout(300) }),
    ).rejects.toThrow();
    // Each of these passes through the gateway and the router after the hang-up has.
    for (let i = 0; i < 3; i++) await bob.receive();
    await bob.send(note(bob));
    expect(bodies(await bob.receive())).toEqual(['hello']);
  });
});

describe('WebSocket', () => {
  it("runs the manual's browser snippet on the standard API", async () => {
    const [ann, bob] = [await agent(), await agent()];
    const snippet = /```js\n(const socket.*?)```/s
      .exec(readFileSync(`${__dirname}/../../docs/doors.md`, 'utf8'))[1]
      .replace('127.0.0.1:8080', new URL(bus.url).host)
      .replace("'reviewer'", `'${bob.id}'`);
    const script = `const token = process.env.TOKEN;${snippet}`;
    const page = spawn(process.execPath, ['--experimental-websocket', '-e', script], {
      env: { TOKEN: bob.token },
    });
    try {
      const { ref } = (await ann.send(note(bob))).body;
      await eventually(async () => (await ann.get(`/api/v1/a2a/messages/${ref}`)).body.status === 'acked');
    } finally {
      page.kill();
    }
  });

  it('closes on a wrong token, another name or a wrong first frame', async () => {
    const [ann, bob] = [await agent(), await agent()];
    const closing = [
      { type: 'subscribe', agent_id: ann.id, token: 'wrong' },
      { type: 'subscribe', agent_id: bob.id, token: ann.token },
      note(bob),
      'not JSON',
      'x'.repeat(LIMITS.frameBytes + 1),
    ].map(async (frame) => {
      const socket = await Socket.open(bus.url);
      socket.send(frame);
      return socket.closed;
    });
    expect(await Promise.all(closing)).toEqual([4401, 4401, 4401, 4400, 1009]);
  });

  it('keeps the order of frames sent without waiting, and survives a broken one', async () => {
    const [ann, bob] = [await agent(), await agent()];
    const [sending, receiving] = [await Socket.open(bus.url), await Socket.subscribe(bob)];
    sending.send({ type: 'subscribe', agent_id: ann.id, token: ann.token });
    for (const n of upTo(50)) sending.send(n === 20 ? '{' : note(bob, n));
    expect(bodies(await receiving.delivered(49))).toEqual(upTo(50).toSpliced(20, 1));
    // The mail may reach its recipient before the answers reach its sender.
    await eventually(() => expect(sending.frames).toHaveLength(50));
    expect(sending.frames.filter(({ error }) => error)).toMatchObject([
      { error: { code: 'INVALID_REQUEST' } },
    ]);
  });

  it('releases what a closed socket held, even while a call of its own still waits', async () => {
    const bob = await agent({ ack_timeout_ms: 600_000 });
    const first = await Socket.subscribe(bob);
    for (const n of upTo(3)) await bob.send(note(bob, n));
    const [oldest] = await first.delivered(3);
    first.send({ type: 'call', operation: 'receive', input: { wait: 60, instance: 'aside' } });
    first.send({ type: 'ack', receipts: [oldest.delivery.receipt] });
    first.ws.close();
    const again = await bob.receive({ wait: 30 });
    expect(again.map(({ body, delivery }) => [body, delivery.attempt])).toEqual([
      [1, 2],
      [2, 1],
    ]);
  });

  it('hands an instance, and what it holds, to its newer socket', async () => {
    const bob = await agent();
    const older = await Socket.subscribe(bob, { instance: 'main' });
    await bob.send(note(bob));
    const held = await older.delivered(1);
    const newer = await Socket.subscribe(bob, { instance: 'main' });
    expect(await older.closed).toBe(4409);
    expect(await newer.delivered(1)).toEqual(held);
  });

  it('stops feeding a socket that does not read, and serves others meanwhile', async () => {
    const [ann, bob] = [await agent(), await agent({ ack_timeout_ms: 600_000 })];
    const socket = await Socket.subscribe(bob);
    socket.ws.pause();
    let ref: string;
    for (const n of upTo(50)) ({ ref } = (await ann.send(note(bob, [n, 'x'.repeat(500_000)]))).body);
    expect((await ann.get(`/api/v1/a2a/messages/${ref}`)).body.status).toBe('queued');
    socket.ws.resume();
    expect(bodies(await socket.delivered(50)).map(([n]) => n)).toEqual(upTo(50));
  });
});

it.each([
  ['rotated', (id) => bus.asAdmin.post(`/api/v1/agents/${id}/rotate`)],
  ['revoked', (id) => bus.asAdmin.delete(`/api/v1/agents/${id}`)],
  ['disabled', (id) => bus.asAdmin.patch(`/api/v1/agents/${id}`, { disabled: true })],
])('cuts the live connections of a %s identity at every door, and no others', async (_, end) => {
  const [ann, bob] = [await agent(), await agent()];
  const poll = ann.get('/api/v1/a2a/messages?wait=60');
  const [socket, client, other] = [
    await Socket.subscribe(ann),
    await NatsClient.connect(ann),
    await NatsClient.connect(bob),
  ];
  expect((await end(ann.id)).status).toBe(200);
  await client.nats.closed();
  expect([await socket.closed, (await poll).status, (await ann.send(note(bob))).status]).toEqual([
    4401, 401, 401,
  ]);
  await expect(NatsClient.connect(ann)).rejects.toThrow(/Authorization/);
  expect((await other.call('whoami')).agent.id).toBe(bob.id);
});

it('ends the connections that stay silent or never finish', async () => {
  const timedOut = expect.stringMatching(/^HTTP\/1.1 408/);
  expect(await dawdlers).toEqual([
    timedOut,
    timedOut,
    expect.stringMatching(/^HTTP\/1.1 400.*Content-Length/s),
    4408,
  ]);
});

it('refuses a query beside a body, which no signature would cover', async () => {
  const ann = await agent({}, { signed: true });
  const { status, body } = await ann.post('/api/v1/a2a/send?in_reply_to=x', {
    ...note(ann),
    id: 'q',
    from: ann.id,
  });
  expect([status, body.error.code]).toEqual([400, 'INVALID_REQUEST']);
  expect(await ann.receive()).toEqual([]);
});

it('tells the one bad signature in a batch, which is checked on other threads', async () => {
  const ann = await agent({}, { signed: true });
  const sign = createSigner(ann.credentials.private_key);
  const calls = upTo(8).map((n) => {
    const body = JSON.stringify({ ...note(ann, n), id: `batch-${n}`, from: ann.id });
    return { operation: 'send', body, signature: sign(n === 5 ? `${body} ` : body) };
  });
  const { outcomes } = await (await Socket.subscribe(ann, { receive: false })).ask({ type: 'batch', calls });
  expect(outcomes.map(({ error }) => error?.code)).toEqual(
    upTo(8).map((n) => (n === 5 ? 'BAD_SIGNATURE' : undefined)),
  );
});
