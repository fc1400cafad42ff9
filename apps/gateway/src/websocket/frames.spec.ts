import fc from 'fast-check';
import { RemitError } from '#protocol';
import { RawJson } from '../api/raw-json';
import { readFrame, readRequest, readSubscription } from './frames';

const requestOf = (text: string) => readRequest(readFrame(Buffer.from(text)));
const refused = { error: { code: 'LEASE_LOST', message: 'Stale.' } } as const;

it('passes a bare message on byte for byte, and answers under its id', () => {
  const text = '\uFEFF{ "type":"message", "id":"m1", "body": 1.10 }';
  const { calls, answer } = requestOf(text);
  expect(calls).toEqual([{ operation: 'send', text }]);
  expect(answer([{ result: new RawJson('{"n":1.10}') }])).toBe(
    '{"type":"result","request_id":"m1","result":{"n":1.10}}',
  );
});

it("keeps a big integer in a call's input", () =>
  expect(
    requestOf('{"type":"call","operation":"send","input":{"body":9007199254740993}}').calls[0].text,
  ).toBe('{"body":9007199254740993}'));

it('answers an ack only if it is asked to, or fails', () => {
  const ack = (more: string, outcome) => requestOf(`{"type":"ack","receipts":[]${more}}`).answer([outcome]);
  expect(ack('', { result: {} })).toBeUndefined();
  expect(JSON.parse(ack('', refused))).toEqual({ type: 'error', ...refused });
  expect(JSON.parse(ack(',"request_id":0', { result: {} }))).toEqual({
    type: 'result',
    request_id: 0,
    result: {},
  });
});

it.each(['1', '12345678901234567890'])('refuses a frame too deep to walk around %s', (core) => {
  const deep = `${'['.repeat(500_000)}${core}${']'.repeat(500_000)}`;
  expect(() => requestOf(`{"type":"call","operation":"send","input":{"a":${deep}}}`)).toThrow(/nests deeper/);
});

it('reads or refuses any frame, and answers in JSON', () => {
  const key = fc.constantFrom(
    'request_id',
    'id',
    'calls',
    'operation',
    'body',
    'input',
    'receipts',
    'token',
    'x',
  );
  const type = fc.constantFrom('subscribe', 'call', 'batch', 'ack', 'message', 7, undefined);
  const shaped = fc.tuple(type, fc.object({ key, maxDepth: 2, maxKeys: 3 }));
  const frames = fc.oneof(
    fc.uint8Array().map((bytes) => Buffer.from(bytes)),
    fc.json().map((text) => Buffer.from(text)),
    {
      weight: 6,
      arbitrary: shaped.map(([type, fields]) => Buffer.from(JSON.stringify({ type, ...fields }))),
    },
  );
  let answered = 0;
  fc.assert(
    fc.property(frames, fc.boolean(), (data, first) => {
      try {
        if (first) return void readSubscription(readFrame(data));
        const { calls, answer } = readRequest(readFrame(data));
        expect(JSON.parse(answer(calls.map(() => refused))).type).toMatch(/^(error|results)$/);
        answered++;
      } catch (error) {
        if (!(error instanceof RemitError)) throw error;
      }
    }),
    { seed: 1, numRuns: 3000 },
  );
  expect(answered).toBeGreaterThan(300);
});
