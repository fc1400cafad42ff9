import fc from 'fast-check';
import { EVIDENCE_LISTS } from '#protocol';
import { blankDraft, edited, envelopeOf } from './draft';
import { Problems } from './problems';
import { ENVELOPE } from './shape';
import { allowedEdits } from './write-rules';

const runs = { seed: 1, numRuns: 1500 };
const ID = 'a0123456789abcdef';

const key = fc.oneof(
  fc.constantFrom('__proto__', 'constructor', 'prototype', 'toString', 'length', '0', '', 'x'),
  fc.constantFrom('agent_id', 'pending_steps', 'next_action', 'verification', 'result', ...EVIDENCE_LISTS),
  fc.string({ maxLength: 3 }),
);
const field = fc
  .tuple(
    fc.oneof(fc.constantFrom('agent_status', 'evidence_report', ...Object.keys(ENVELOPE.fields)), key),
    fc.array(key, { maxLength: 3 }),
  )
  .map(([first, rest]) => [first, ...rest].join('.'));
const write = fc.record({ op: fc.constantFrom('set', 'add'), field, value: fc.jsonValue({ maxDepth: 2 }) });

/** The draft after the write, or nothing if it is refused. */
function attempt(draft, { op, ...input }) {
  const problems = new Problems();
  const next = edited(draft, allowedEdits(draft, op, input, problems), 0);
  return problems.details.length === 0 ? next : undefined;
}

it('lets no path erase evidence, change the id, add an undeclared key or reach a prototype', () => {
  const start = attempt(blankDraft(`${ID}.0123456789ab`), {
    op: 'add',
    field: 'evidence_report.key_outputs',
    value: 'kept',
  });
  const prototypeKeys = Reflect.ownKeys(Object.prototype);
  fc.assert(
    fc.property(fc.array(write), (writes) => {
      const envelope = envelopeOf(writes.reduce((draft, each) => attempt(draft, each) ?? draft, start));
      expect(envelope.evidence_report.key_outputs[0]).toBe('kept');
      expect(envelope.agent_status.agent_id).toBe(ID);
      expect(Object.keys(ENVELOPE.fields)).toEqual(expect.arrayContaining(Object.keys(envelope)));
      expect(Reflect.ownKeys(Object.prototype)).toEqual(prototypeKeys);
    }),
    runs,
  );
});

it('stores a value at the very path that was named, unless a key is empty or reserved', () =>
  fc.assert(
    fc.property(fc.array(key, { minLength: 1, maxLength: 6 }), fc.integer(), (keys, value) => {
      const path = ['memory_delta', ...keys].join('.').split('.');
      const draft = attempt(blankDraft(`${ID}.0123456789ab`), { op: 'set', field: path.join('.'), value });
      const barred = path.some((each) => ['', '__proto__', 'constructor', 'prototype'].includes(each));
      expect(draft && path.reduce((inner, each) => inner[each], envelopeOf(draft))).toBe(
        barred ? undefined : value,
      );
    }),
    runs,
  ));
