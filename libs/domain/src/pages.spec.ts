import { pageOf, scanPage } from './pages';

async function* numbers(after: number, end: number): AsyncGenerator<{ order: number; value: number }> {
  for (let n = after + 1; n <= end; n++) yield { order: n, value: n };
}

it.each([
  [10, 1, 5],
  [10, 1, 10],
  [0, 1, 5],
  [1000, 7, 3],
  [70_000, 30_000, 5],
])('pages through %i postings, keeping each %ith, %i at a time', async (end, every, limit) => {
  const found = [];
  for (let next = '0'; next !== null;) {
    const page = await scanPage(numbers(Number(next), end), limit, (chunk) =>
      chunk.map(({ value: n }) => (n % every ? undefined : n)),
    );
    expect(page.items.length).toBeLessThanOrEqual(limit);
    found.push(...page.items);
    next = page.next;
  }
  expect(found).toEqual(Array.from({ length: Math.floor(end / every) }, (_, i) => (i + 1) * every));
});

it('pages rows from memory in order of key', () => {
  expect(pageOf(['c', 'a', 'd', 'b'], String, { limit: 2 })).toEqual({ items: ['a', 'b'], next: 'b' });
  expect(pageOf(['c', 'a', 'd', 'b'], String, { limit: 2, after: 'b' })).toEqual({
    items: ['c', 'd'],
    next: null,
  });
});
