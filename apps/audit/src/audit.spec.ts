import fc from 'fast-check';
import type { Proposal } from '#domain';
import { InMemoryBus, registered, START } from '#testing';
import { generateKeyPair } from '#protocol';
import { hashLeaf, openCheckpoint, parseKey, rootOfLeaves, verifyConsistency, verifyInclusion } from '#tlog';
import { createAudit } from './audit';
import { CHECKPOINT_MS, type SignerFor, signerWith } from './checkpoints';
import { CHUNK_RECORDS } from './chunks';

const keys = generateKeyPair();
let signerFor: SignerFor;
beforeEach(() => void (signerFor = signerWith(keys.privateKey)));
const audit = createAudit((origin) => signerFor(origin));
const newBus = () => new InMemoryBus([audit]).given(registered('ops', { role: 'auditor' }));
const entriesOf = (bus: InMemoryBus) => bus.log.flatMap(({ batch }) => batch.entries);
const headOf = (bus: InMemoryBus, size: number) => ({
  size,
  root: rootOfLeaves(
    entriesOf(bus)
      .slice(0, size)
      .map(({ header }) => hashLeaf(header)),
  ),
});
const acked = (agent: string, task_id?: string): Proposal => ({
  type: 'message.acked',
  ref: 'r',
  from: 'lead',
  instance: 'i',
  agent,
  task_id,
});
const noteIn = (events: Proposal[]) => (events.at(-1) as { note: string }).note;

describe('checkpoints', () => {
  it('names its key, signs the tree, and then lets an idle bus be', () => {
    const bus = newBus();
    const events = bus.advance(0);
    expect(events.map(({ type }) => type)).toEqual(['audit.key_set', 'audit.checkpoint']);
    expect(openCheckpoint(noteIn(events), parseKey(keys.publicKey)!)).toMatchObject(headOf(bus, 1));
    expect(bus.advance(60_000)).toMatchObject([{ type: 'audit.checkpoint', size: 3 }]);
    expect(bus.advance(60_000)).toEqual([]);
  });

  it('signs twice a second while there is traffic', () => {
    const bus = newBus();
    for (let i = 0; i < 30; i++) bus.given(acked('a')).advance(100);
    const times = entriesOf(bus)
      .filter(({ event }) => event.type === 'audit.checkpoint')
      .map(({ at }) => at - START);
    expect(times).toEqual([0, 1, 2, 3, 4, 5, 6].map((n) => n * CHECKPOINT_MS));
  });

  it('puts a changed key on record, and goes on with the same tree and origin', () => {
    const bus = newBus();
    const { origin } = openCheckpoint(noteIn(bus.advance(1000)), parseKey(keys.publicKey)!);
    const next = generateKeyPair();
    signerFor = signerWith(next.privateKey);
    const events = bus.given(acked('a')).advance(0);
    expect(events[0]).toMatchObject({ type: 'audit.key_set', origin });
    expect(openCheckpoint(noteIn(events), parseKey(next.publicKey)!)).toEqual({
      origin,
      ...headOf(bus, 5),
    });
  });
});

describe('a log of many chunks, from services whose clocks differ', () => {
  const bus = newBus();
  const agent = fc.constantFrom('a', 'b', 'c', 'lead');
  const task = fc.constantFrom('t1', 't2', 't3');
  const event = fc.oneof(
    {
      weight: 30,
      arbitrary: fc.tuple(agent, fc.option(task, { nil: undefined })).map((args) => acked(...args)),
    },
    {
      weight: 5,
      arbitrary: fc.record({
        type: fc.constant('message.accepted'),
        kind: fc.constant('task_response'),
        from: agent,
        recipients: fc.array(agent),
      }),
    },
    {
      weight: 1,
      arbitrary: fc.record({
        type: fc.constant('approval.approved'),
        by: agent,
        task_id: task,
        contract_id: fc.constant('c1'),
        approval_id: fc.constantFrom('p1', 'p2'),
      }),
    },
  );
  const batches = fc.sample(fc.tuple(fc.array(event, { minLength: 1 }), fc.integer({ min: -300, max: 0 })), {
    seed: 1,
    numRuns: 120,
  });
  for (const [i, [events, skewMs]] of batches.entries()) {
    bus.now = START + i * 10 + skewMs;
    bus.given(events as Proposal[]);
  }
  const records = entriesOf(bus).map(({ header }, index) => ({ index, ...JSON.parse(header) }));

  it('finds what a plain filter finds, page by page and in either order', () => {
    const time = fc.integer({ min: -400, max: 1300 }).map((ms) => new Date(START + ms).toISOString());
    const maybe = <T>(value: fc.Arbitrary<T>) => fc.option(value, { nil: undefined, freq: 2 });
    const searches = fc.record({
      agent: maybe(agent),
      task: maybe(task),
      approval: fc.constantFrom(undefined, undefined, undefined, undefined, 'p1'),
      type: maybe(fc.constantFrom('message', 'message.acked', 'task_response', 'approval', 'none')),
      since: maybe(time),
      until: maybe(time),
      order: fc.constantFrom('asc', 'desc'),
      limit: fc.constantFrom(7, 32, 100, 1000),
    });
    const property = fc.asyncProperty(searches, async (search) => {
      const has = (wanted: string | undefined, ...values: unknown[]) =>
        wanted === undefined || values.flat().includes(wanted);
      const expected = records.filter(
        (r) =>
          has(search.agent, r.agent, r.by, r.from, r.recipients) &&
          has(search.task, r.task_id) &&
          has(search.approval, r.approval_id) &&
          has(search.type, r.type, r.kind, r.type.split('.')[0]) &&
          r.at >= (search.since ?? '') &&
          r.at <= (search.until ?? '9'),
      );
      const found = [];
      for (let after: string | null | undefined; after !== null;) {
        const page: any = await bus.query('ops', 'searchAudit', { ...search, after });
        expect(page.records.length).toBeLessThanOrEqual(search.limit);
        found.push(...page.records);
        after = page.next;
      }
      expect(JSON.stringify(found)).toBe(
        JSON.stringify(search.order === 'asc' ? expected : expected.reverse()),
      );
    });
    return fc.assert(property, { seed: 1, numRuns: 300 });
  });

  it('proves inclusion and consistency at any size', () => {
    const size = fc.oneof(
      fc.integer({ min: 1, max: records.length }),
      fc.constantFrom(CHUNK_RECORDS, 8 * CHUNK_RECORDS, records.length),
    );
    const property = fc.asyncProperty(size, size, async (a, b) => {
      const [older, newer] = [headOf(bus, Math.min(a, b)), headOf(bus, Math.max(a, b))];
      const index = older.size - 1;
      const { leaf, proof } = await bus.query('ops', 'getInclusionProof', { index, size: newer.size });
      expect(verifyInclusion(index, hashLeaf(leaf), proof, newer)).toBe(true);
      const growth = await bus.query('ops', 'getConsistencyProof', { from: older.size, to: newer.size });
      expect(verifyConsistency(older, newer, growth.proof)).toBe(true);
    });
    return fc.assert(property, { seed: 1, numRuns: 60 });
  });
});

it('ends a page that has looked long in vain, and goes on from there', async () => {
  // The two terms are in every chunk, and on one record only at each end.
  const bus = newBus().given(acked('a', 't'));
  const chunk = Array.from({ length: CHUNK_RECORDS }, (_, i) => (i % 2 ? acked('a') : acked('b', 't')));
  for (let i = 0; i < 2100; i++) bus.given(chunk);
  bus.given(acked('a', 't'));
  for (const order of ['asc', 'desc']) {
    const search = { agent: 'a', task: 't', order };
    const first = await bus.query('ops', 'searchAudit', search);
    const second = await bus.query('ops', 'searchAudit', { ...search, after: first.next });
    const ends = [[1], [2 + 2100 * CHUNK_RECORDS]];
    expect([first, second].map(({ records }) => records.map(({ index }) => index))).toEqual(
      order === 'asc' ? ends : ends.reverse(),
    );
    expect(second.next).toBeNull();
  }
  // A rare term leads, and the common one jumps to it.
  bus.given(
    acked('a', 'rare'),
    chunk,
    acked('b', 'rare'),
    ...Array(300).fill(chunk),
    acked('a', 'rare'),
    chunk,
  );
  const { records, next } = await bus.query('ops', 'searchAudit', { agent: 'a', task: 'rare' });
  expect([records.map(({ index }) => index), next]).toEqual([
    [3 + 2100 * CHUNK_RECORDS, 5 + 2401 * CHUNK_RECORDS],
    null,
  ]);
});
