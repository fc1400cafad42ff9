import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { BUCKETS } from '#protocol';
import { connect } from '#sdk';
import { type Bus, type TestClient, eventually, expectStatus, startBus } from '../support';

const MIB = 1024 ** 2;
const sha256 = (bytes) => createHash('sha256').update(bytes).digest('hex');

let bus: Bus;
beforeAll(async () => {
  bus = await startBus({
    env: { REMIT_ARTIFACT_BYTES: `${4 * MIB}`, REMIT_ARTIFACT_QUOTA_BYTES: `${6 * MIB}` },
  });
});
afterAll(() => bus?.stop());

let agents = 0;
const agent = (profile = {}) =>
  bus.register(`agent-${++agents}`, { trust_level: 4, contracts: false, ...profile });

const upload = (who: TestClient, bytes, query = '', type = 'application/octet-stream') =>
  who.post(`/api/v1/artifacts${query}`, bytes, { 'content-type': type });
const store = async (who: TestClient, bytes = randomBytes(100)) =>
  expectStatus(201, await upload(who, bytes));
const statusFor = async (who: TestClient, { url }) => (await who.get(url)).status;

/** An upload that the test feeds by hand. */
function begin(who: TestClient, length?: number) {
  const headers = { authorization: `Bearer ${who.token}`, ...(length && { 'content-length': length }) };
  const sending = request(`${bus.admin.url}/api/v1/artifacts`, { method: 'POST', headers });
  sending.on('error', () => undefined);
  return sending;
}

const storedBytes = () =>
  bus.servers.withNats(0, async (nats) => {
    const { streams } = await nats.jetstreamManager();
    return (await streams.info(`OBJ_${BUCKETS.artifacts}`)).state.bytes;
  });

const delegate = async (from: TestClient, to: TestClient, id: string, context?) =>
  expectStatus(
    202,
    await from.send({ type: 'task_delegation', to: to.id, task: { id, description: 'x' }, context }),
  );

describe('storing', () => {
  it('gives back the same bytes as an attachment that cannot run', async () => {
    const owner = await agent();
    const bytes = randomBytes(3 * MIB + 1);
    const name = 'r"é\'sumé/1.html';
    const stored = expectStatus(
      201,
      await upload(owner, bytes, `?name=${encodeURIComponent(name)}`, 'text/html'),
    );
    const hash = sha256(bytes);
    expect(stored).toEqual({
      url: `/api/v1/artifacts/${hash}`,
      sha256: hash,
      bytes: bytes.length,
      media_type: 'text/html',
      name,
    });

    const response = await fetch(bus.admin.url + stored.url, {
      headers: { authorization: `Bearer ${owner.token}` },
    });
    expect(sha256(Buffer.from(await response.arrayBuffer()))).toBe(hash);
    expect(Object.fromEntries(response.headers)).toMatchObject({
      'content-disposition': "attachment; filename*=UTF-8''r%22%C3%A9%27sum%C3%A9_1.html",
      'content-security-policy': "default-src 'none'; sandbox",
      'x-content-type-options': 'nosniff',
    });

    const { object } = expectStatus(200, await owner.get(`${stored.url}/info`));
    await bus.servers.withNats(0, async (nats) => {
      const objects = await nats.jetstream().views.os(BUCKETS.artifacts);
      expect(sha256(await objects.getBlob(object))).toBe(hash);
    });
  });

  it('takes an empty body, and JSON without reading it', async () => {
    const owner = await agent();
    for (const text of ['', '{"not json']) {
      const { url } = expectStatus(201, await upload(owner, text, '', 'text/plain'));
      expect(await owner.get(url)).toMatchObject({ status: 200, text });
    }
    expect((await upload(owner, '{"not json', '', 'application/json')).status).toBe(201);
  });

  it('keeps the same bytes once and charges them once', async () => {
    const [one, other] = [await agent(), await agent()];
    const bytes = randomBytes(2 * MIB);
    await store(one, bytes);
    const before = await storedBytes();
    for (const who of [one, one, one, other]) await store(who, bytes);
    expect(await storedBytes()).toBe(before);
    await store(one, randomBytes(4 * MIB));
  });

  it('refuses strangers, auditors and bad names', async () => {
    const anonymous = await fetch(`${bus.admin.url}/api/v1/artifacts`, { method: 'POST', body: 'x' });
    expect(anonymous.status).toBe(401);
    expect((await upload(await agent({ role: 'auditor' }), 'x')).body.error.code).toBe('FORBIDDEN');
    const owner = await agent();
    expect((await upload(owner, 'x', '?name=a%0Ab')).body.error.message).toContain(
      'name must hold printable',
    );
    expect((await owner.get('/api/v1/artifacts/nonsense')).body.error.code).toBe('INVALID_REQUEST');
  });

  it('is in OpenAPI, and is where TOO_LARGE points', async () => {
    const { paths } = (await bus.asAdmin.get('/openapi.json')).body;
    expect(paths['/api/v1/artifacts'].post.operationId).toBe('uploadArtifact');
    expect(paths['/api/v1/artifacts/{sha256}'].get.responses[200].content).toHaveProperty(['*/*']);
    const refused = await bus.asAdmin.send({ type: 'message', to: 'admin', body: 'x'.repeat(MIB) });
    expect(refused.body.error.message).toContain('POST /api/v1/artifacts');
  });
});

describe('limits', () => {
  it('refuses what is over the size limit, announced or not, and keeps none of it', async () => {
    const owner = await agent();
    const before = await storedBytes();
    const announced = await upload(owner, Buffer.alloc(4 * MIB + 1));
    expect([announced.status, announced.body.error.message]).toEqual([
      413,
      expect.stringContaining('REMIT_ARTIFACT_BYTES'),
    ]);
    const chunked = begin(owner);
    chunked.write(Buffer.alloc(5 * MIB));
    const [response] = await once(chunked, 'response');
    chunked.destroy();
    expect(response.statusCode).toBe(413);
    expect(await storedBytes()).toBe(before);
    await store(owner, randomBytes(4 * MIB));
  });

  it('holds the quota against uploads that run at once', async () => {
    const owner = await agent();
    const answers = await Promise.all([1, 2, 3, 4, 5].map(() => upload(owner, randomBytes(2 * MIB))));
    expect(answers.map(({ status }) => status).sort()).toEqual([201, 201, 201, 413, 413]);
    expect((await upload(owner, 'x')).body.error.message).toContain('REMIT_ARTIFACT_QUOTA_BYTES');
  });

  it('counts an upload while it runs, and frees all of it when it breaks off', async () => {
    const owner = await agent();
    const before = await storedBytes();
    const sending = begin(owner, 4 * MIB);
    sending.write(randomBytes(2 * MIB));
    await eventually(async () => expect(await storedBytes()).toBeGreaterThan(before + MIB));
    expect((await upload(owner, randomBytes(3 * MIB))).status).toBe(413);
    sending.destroy();
    await eventually(async () => expect(await storedBytes()).toBe(before));
    await eventually(() => store(owner, randomBytes(4 * MIB)));
  });

  it('lets an admin alone free a quota, and erases the bytes with their last holder', async () => {
    const [one, other] = [await agent(), await agent()];
    const before = await storedBytes();
    const bytes = randomBytes(4 * MIB);
    const stored = await store(one, bytes);
    await store(other, bytes);
    expect((await one.delete(`${stored.url}?agent=${one.id}`)).status).toBe(403);
    expect((await bus.asAdmin.delete(`${stored.url}?agent=${one.id}`)).body.erased).toBe(false);
    expect(await statusFor(other, stored)).toBe(200);
    expect((await bus.asAdmin.delete(`${stored.url}?agent=${other.id}`)).body.erased).toBe(true);
    expect([await statusFor(other, stored), await storedBytes()]).toEqual([404, before]);
    await store(one, bytes);
  });
});

describe('reading', () => {
  it('opens to those who can see a task that cites it, and to no one else', async () => {
    const [boss, lead, worker, stranger] = [await agent(), await agent(), await agent(), await agent()];
    const auditor = await agent({ role: 'auditor' });
    await delegate(boss, lead, 'top');
    await lead.receive({ wait: 20 });
    await delegate(lead, worker, 'sub');
    const report = await store(worker);
    const all = () =>
      Promise.all([worker, lead, boss, auditor, stranger].map((who) => statusFor(who, report)));
    expect(await all()).toEqual([200, 404, 404, 200, 404]);
    expectStatus(
      202,
      await worker.send({ type: 'task_response', task_id: 'sub', status: 'completed', result: { report } }),
    );
    expect(await all()).toEqual([200, 200, 200, 200, 404]);

    expectStatus(202, await lead.send({ type: 'message', to: stranger.id, body: `See ${report.url}.` }));
    expect(await statusFor(stranger, report)).toBe(200);
  });

  it("opens through a task's contract, and is in the audit log", async () => {
    const [lead, worker] = [await agent(), await agent()];
    await delegate(lead, worker, 'evidence');
    const [{ contract_id }] = await worker.receive();
    const log = await store(worker);
    expect(await statusFor(lead, log)).toBe(404);
    expectStatus(
      200,
      await worker.post(`/api/v1/contracts/${contract_id}/add`, {
        field: 'evidence_report.verbatim_outputs',
        value: log.url,
      }),
    );
    expect(await statusFor(lead, log)).toBe(200);
    await eventually(async () => {
      const { records } = (await bus.asAdmin.get(`/api/v1/audit?type=artifact.stored&agent=${worker.id}`))
        .body;
      expect(records).toMatchObject([{ sha256: log.sha256, bytes: 100 }]);
    });
  });

  it('gives nothing for citing what you cannot read, even once someone else stores or shares it', async () => {
    const [owner, thief, friend] = [await agent(), await agent(), await agent()];
    const bytes = randomBytes(100);
    const url = `/api/v1/artifacts/${sha256(bytes)}`;
    const unknown = await thief.get(url);
    await delegate(thief, friend, 'early', url);
    await store(owner, bytes);
    await delegate(thief, friend, 'late', url);
    expectStatus(202, await thief.send({ type: 'message', to: thief.id, body: url }));
    expect((await thief.get(url)).text).toBe(unknown.text);
    expect(await statusFor(friend, { url })).toBe(404);

    expectStatus(202, await owner.send({ type: 'message', to: friend.id, body: url }));
    expect([await statusFor(friend, { url }), await statusFor(thief, { url })]).toEqual([200, 404]);
  });

  it("does not show one uploader another's name for the same bytes", async () => {
    const [one, other] = [await agent(), await agent()];
    await upload(one, 'same', '?name=secret-plan.txt');
    const { url } = expectStatus(201, await upload(other, 'same', '?name=mine.txt'));
    expect((await other.get(`${url}/info`)).body).toMatchObject({ name: 'mine.txt', stored_by: other.id });
  });
});

describe('without being asked', () => {
  it.each([false, true])('the SDK carries a 3 MB result whole (contracts: %s)', async (contracts) => {
    const identities = [await agent(), await agent({ contracts })];
    const [lead, worker] = await Promise.all(
      identities.map(({ id, token }) => connect({ url: bus.admin.url, id, token })),
    );
    const result = { report: 'é'.repeat(1.5 * MIB), rows: 2n ** 60n };
    try {
      worker.onTask(async (_task, { contract }) => {
        if (contracts) await contract.check([process.execPath, '-p', '1']);
        return result;
      });
      const response = await lead.delegate<any>(worker.id, { description: 'Report' });
      const again = await lead.responseTo<any>(response.task_id);
      for (const { status, result: got } of [response, again])
        expect([status, got.report === result.report, got.rows === result.rows]).toEqual([
          'completed',
          true,
          true,
        ]);
    } finally {
      await Promise.all([lead.close(), worker.close()]);
    }
  });

  it('remit contract run stores a long output, and records the check even if it cannot', async () => {
    const [lead, as] = [await agent(), await agent()];
    await delegate(lead, as, 'logged');
    const [{ contract_id }] = await as.receive();
    for (const length of [MIB, 5 * MIB]) {
      const script = `process.stdout.write('x'.repeat(${length}))`;
      expect((await bus.cli(['contract', 'run', '--', process.execPath, '-e', script], { as })).code).toBe(0);
    }
    const { envelope } = (await lead.get(`/api/v1/contracts/${contract_id}`)).body;
    const [stored, refused] = envelope.evidence_report.verbatim_outputs;
    const [, url] = /all of it is at (\S+)]/.exec(stored);
    expect(sha256((await lead.get(url)).text)).toBe(sha256('x'.repeat(MIB)));
    expect(refused).toContain('it could not be stored: An artifact may have');
  });
});

describe('remit artifact', () => {
  it('stores a file or a pipe, and fetches it', async () => {
    const as = await agent();
    const bytes = randomBytes(MIB);
    writeFileSync(join(bus.dir, 'in.bin'), bytes);
    const put = await bus.cli(['artifact', 'put', 'in.bin'], { as });
    expect(put.stdout).toBe(`/api/v1/artifacts/${sha256(bytes)}\n`);
    expect((await bus.cli(['artifact', 'get', put.stdout.trim(), '--out', 'out.bin'], { as })).code).toBe(0);
    expect(readFileSync(join(bus.dir, 'out.bin')).equals(bytes)).toBe(true);

    await bus.cli(['artifact', 'put', '-'], { as, input: 'a log\r\n' });
    expect((await bus.cli(['artifact', 'get', sha256('a log\r\n')], { as })).stdout).toBe('a log\r\n');
  });

  it('names what is wrong, and leaves no file behind', async () => {
    const as = await agent();
    writeFileSync(join(bus.dir, 'big.bin'), Buffer.alloc(20 * MIB));
    const [missing, large, unknown] = await Promise.all([
      bus.cli(['artifact', 'put', 'nowhere.bin'], { as }),
      bus.cli(['artifact', 'put', 'big.bin'], { as }),
      bus.cli(['artifact', 'get', sha256('unknown'), '--out', 'none.bin'], { as }),
    ]);
    expect(missing).toMatchObject({ code: 2, stderr: expect.stringContaining('Cannot read nowhere.bin') });
    expect(large).toMatchObject({ code: 1, stderr: expect.stringContaining('TOO_LARGE') });
    expect(unknown).toMatchObject({ code: 1, stderr: expect.stringContaining('NOT_FOUND') });
    expect(existsSync(join(bus.dir, 'none.bin'))).toBe(false);
  });
});
