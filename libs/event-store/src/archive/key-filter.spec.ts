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

it('takes a new key for a used one less than once in 100 million times', () => {
  const filter = new KeyFilter();
  keys('old', 40_000).forEach((key, i) => filter.add(key, i));
  const shareSet = (bits: Uint8Array) =>
    [...bits].flatMap((byte) => byte.toString(2).match(/1/g) ?? []).length / (8 * bits.length);
  // A mistake needs all of a key's 16 bits to be set in one layer.
  const chance = filter.dump().reduce((sum, { bits }) => sum + shareSet(bits) ** 16, 0);
  expect(chance).toBeLessThan(1e-8);
});
