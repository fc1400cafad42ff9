import { OverlayTable, Table } from './table';
import { Random } from '#testing';

type Row = { colour?: string; n: number };
const groupings = { colour: (row: Row) => row.colour };
const KEYS = ['a', 'b', 'c', 'd', '__proto__'];
const COLOURS = ['red', 'blue'];

function expectSame(table: Table<Row, 'colour'>, model: Map<string, Row>) {
  expect(new Map(table.entries())).toEqual(model);
  expect([table.size, [...table.values()].length]).toEqual([model.size, model.size]);
  expect(KEYS.map((key) => table.get(key))).toEqual(KEYS.map((key) => model.get(key)));
  for (const colour of COLOURS) {
    const keys = [...model.keys()].filter((key) => model.get(key).colour === colour).sort();
    expect([[...table.keysWhere('colour', colour)].sort(), table.count('colour', colour)]).toEqual([
      keys,
      keys.length,
    ]);
  }
}

function change(table: Table<Row, 'colour'>, model: Map<string, Row>, random: Random) {
  const key = random.pick(KEYS);
  const row = { colour: random.pick([...COLOURS, undefined]), n: random.below(100) };
  random.pick([
    () => [table.set(key, row), model.set(key, row)],
    () => [table.delete(key), model.delete(key)],
    () => [
      table.update(key, { colour: row.colour }),
      model.has(key) && model.set(key, { ...model.get(key), colour: row.colour }),
    ],
  ])();
}

it('is a map with groups, and so is a draft, which never touches what it lies on', () => {
  const random = new Random(1);
  const [table, model] = [new Table(groupings), new Map()];
  const overlay = new OverlayTable(table, groupings);
  for (let round = 0; round < 100; round++) {
    change(table, model, random);
    overlay.discard();
    const overlaid = new Map(model);
    for (let i = 0; i < 5; i++) {
      change(overlay, overlaid, random);
      expectSame(overlay, overlaid);
    }
    expectSame(table, model);
  }
});

it('tells a watcher of each change until its signal', () => {
  const [table, watching, seen] = [new Table<number>(), new AbortController(), []];
  table.watch((key) => seen.push(key), watching.signal);
  table.set('a', 1);
  table.delete('a');
  watching.abort();
  table.set('b', 1);
  expect(seen).toEqual(['a', 'a']);
});
