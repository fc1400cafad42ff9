import { Fifo } from './fifo';
import { Random } from '#testing';

const listOf = (fifo) => Array.from({ length: Fifo.size(fifo) }, (_, i) => Fifo.at(fifo, i));

it.each([1, 2, 3])('is a list, and leaves its earlier versions as they were (seed %i)', (seed) => {
  const random = new Random(seed);
  const versions: [Fifo<number>, number[]][] = [[Fifo.empty, []]];
  for (let item = 0; item < 1500; item++) {
    const [fifo, list] = versions.at(-1);
    const [place, count] = [random.below(list.length + 2), random.pick([0, 1, 63, 64, 65, 200])];
    if (random.chance(0.01)) versions.push([Fifo.drop(fifo, count), list.slice(count)]);
    else if (random.chance(0.3))
      versions.push([Fifo.insert(fifo, place, item), list.toSpliced(place, 0, item)]);
    else versions.push([Fifo.push(fifo, item), [...list, item]]);
  }
  for (const [fifo, list] of versions) {
    expect(listOf(fifo).join()).toBe(list.join());
    expect([Fifo.at(fifo, -1), Fifo.at(fifo, list.length)]).toEqual([undefined, undefined]);
  }
});
