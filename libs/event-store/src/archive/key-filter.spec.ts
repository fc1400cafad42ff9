import { decodeSnapshot, encodeSnapshot } from '../state/snapshots';
import { KeyFilter } from './key-filter';

const keys = (prefix: string, length: number) => Array.from({ length }, (_, i) => `s:lead ${prefix}-${i}`);

it('knows every key that was added and hardly any other, also from a snapshot', async () => {
  const filter = new KeyFilter();
  const added = keys('old', 50_000);
  added.forEach((key, i) => filter.add(key, i));
  const encoded = await encodeSnapshot({
    sequence: 1,
    fence: 1,
    tables: [['t', [['k', 1]]]],
    filters: { s: filter.dump() },
  });
  const { filters, tables } = decodeSnapshot(encoded);
  const restored = new KeyFilter(filters.s);

  expect(tables).toEqual([['t', [['k', 1]]]]);
  expect(added.filter((key) => !restored.mayHave(key))).toEqual([]);
  expect(keys('new', 100_000).filter((key) => restored.mayHave(key))).toEqual([]);

  restored.dropBefore(20_000);
  expect(restored.mayHave(added[0])).toBe(false);
  expect(added.slice(20_000).filter((key) => !restored.mayHave(key))).toEqual([]);
});

it('takes none of two million new keys for a used one, as a busy bus would send during a rebuild', () => {
  const filter = new KeyFilter();
  for (let i = 0; i < 500_000; i++) filter.add(`s:lead old-${i}`, i);
  let mistakes = 0;
  for (let i = 0; i < 2_000_000; i++) if (filter.mayHave(`s:lead new-${i}`)) mistakes++;
  expect(mistakes).toBe(0);
});
