import { Batch, encodeBatch, UnknownFormatError } from './batch';
import { hashBody } from './body';
import { PendingEntry, positionOf } from './entry';
import { digestOfKey } from '../formats/key-digest';

const pending = [
  { type: 'a', name: 'é\n😀', body: { text: '\uFEFF{\r\n"ü":"😀"}\n', signature: 'c2ln' } },
  { type: 'b' },
  { type: 'c', body: { text: '' } },
].map((event, i) => new PendingEntry(event, 1000 + i));

it('reads back each header and body exactly', () => {
  const { entries, epoch } = new Batch(7, 'policy', encodeBatch('e1', pending));
  const facts = ({ header, body, at, salt, bodyHash }) => ({ header, body, at, salt, bodyHash });
  expect(epoch).toBe('e1');
  expect(entries.map(facts)).toEqual(pending.map(facts));
  expect(entries.map(({ position }) => position)).toEqual([0, 1, 2].map((i) => positionOf(7, i)));
  expect(JSON.parse(entries[0].header).body_sha256).toBe(hashBody(entries[0].body));
});

it('reads one entry as it reads them all', () => {
  const read = () => new Batch(7, 'policy', encodeBatch('e1', pending));
  expect([0, 1, 2, 3].map((index) => read().entry(index))).toEqual([...read().entries, undefined]);
});

it('reads the same once its decoded entries have been dropped', () => {
  const batch = new Batch(7, 'policy', encodeBatch('e1', pending));
  const { entries } = batch;
  batch.dropDecoded();
  expect([2, 0, 1].map((index) => batch.entry(index))).toEqual([entries[2], entries[0], entries[1]]);
});

it('stops at a frame or a header of a version that it does not know', () => {
  const laterFrame = Buffer.from('{"v":3,"epoch":"e1"}\nanything');
  const laterHeader = encodeBatch('e1', [{ ...pending[1], header: '{"v":3,"type":"b"}' }]);
  for (const bytes of [laterFrame, laterHeader]) {
    expect(() => new Batch(7, 'policy', bytes).entries).toThrow(UnknownFormatError);
  }
});

it('opens a message that was stored in format 1', () => {
  const stored =
    'eyJ2IjoxLCJlcG9jaCI6ImUxIiwiaGVhZGVyX2J5dGVzIjoxNjMsImJvZHlfYnl0ZXMiOlszMCwwXX0KwQFoeyJ2IjoxLCJhdCI6IjE5NzAtMDEtMDFUMDA6BQPwUi4wMDBaIiwidHlwZSI6ImEiLCJib2R5X3NoYTI1NiI6IkF0MmE1TW5COFg2d3Z6VUp3NmZjQmdYd1poUHg3SlhCRXZtVGxteFgvTXc9In0KeyJ2bnAAADE6cACEYiJ9Ck4tOS0tQk9manRYQzVEWjcKYzJsbgp7IsO8IjoxfQ==';
  const [first, second] = new Batch(1, 'policy', Buffer.from(stored, 'base64')).entries;
  expect(first).toMatchObject({ at: 0, event: { type: 'a' }, body: { text: '{"ü":1}', signature: 'c2ln' } });
  expect(hashBody(first.body)).toBe(first.bodyHash);
  expect(second.header).toBe('{"v":1,"at":"1970-01-01T00:00:01.000Z","type":"b"}');
});

it.each([
  [{ type: 'request.refused', code: 'TASK_CLOSED', message: 'private' }, '{"message":"private"}'],
  [{ type: 'escalation.closed', reason: 'private' }, '{"reason":"private"}'],
  [
    { type: 'agent.registered', profile: { role: 'agent', description: 'private' } },
    '{"description":"private"}',
  ],
  [{ type: 'agent.updated', changes: { description: 'private' } }, '{"description":"private"}'],
  [{ type: 'agent.updated', changes: { description: '' } }, undefined],
  [{ type: 'agent.updated', changes: { disabled: true } }, undefined],
])('stores the free text of %j in its body, and reads the event back whole', (event, body) => {
  const [entry] = new Batch(7, 'policy', encodeBatch('e1', [new PendingEntry(event, 0)])).entries;
  const { v, at: _at, body_sha256: _hash, ...read } = entry.event as any;
  expect(entry.header).not.toContain('private');
  expect([v, read, entry.body?.text]).toStrictEqual([2, event, body]);
});

it('upcasts an event of format 1, and keeps its header as it was stored', () => {
  const headers = [
    { type: 'contract.written', key: 'my own words' },
    { type: 'audit.key_set', key: 'a public key' },
    { type: 'request.refused', message: 'No.' },
  ].map((fields) => JSON.stringify({ v: 1, at: '1970-01-01T00:00:00.000Z', ...fields }));
  const stored = encodeBatch(
    'e1',
    headers.map((header) => ({ ...pending[1], header })),
  );
  const { entries } = new Batch(7, 'policy', stored);
  expect(entries.map(({ header }) => header)).toEqual(headers);
  expect(entries.map(({ event }) => event)).toMatchObject([
    { key: digestOfKey('my own words') },
    { key: 'a public key' },
    { message: 'No.' },
  ]);
});

it('gives the process that wrote it the same fields as any other', () => {
  const event = { type: 'a', channel: undefined, changes: { team: undefined }, list: [{ id: undefined }] };
  const written = [new PendingEntry(event, 1000)];
  const batch = () => new Batch(7, 'policy', encodeBatch('e1', written));
  const { v, at, ...read } = batch().entries[0].event;
  expect(batch().adopt(written).entries[0].event).toStrictEqual(read);
});
