/** An immutable queue as plain JSON. In chunks, so that a change copies one chunk and not the queue. */
export interface Fifo<Item> {
  /** Each is full. */
  readonly chunks: readonly (readonly Item[])[];
  readonly last: readonly Item[];
  /** How many at the start have been dropped. */
  readonly skip: number;
}

const CHUNK = 64;

const empty: Fifo<never> = { chunks: [], last: [], skip: 0 };

const size = ({ chunks, last, skip }: Fifo<unknown>): number => chunks.length * CHUNK + last.length - skip;

function at<Item>(fifo: Fifo<Item>, index: number): Item | undefined {
  if (index < 0 || index >= size(fifo)) return undefined;
  const offset = index + fifo.skip;
  return (fifo.chunks[Math.floor(offset / CHUNK)] ?? fifo.last)[offset % CHUNK];
}

function push<Item>({ chunks, last, skip }: Fifo<Item>, item: Item): Fifo<Item> {
  const grown = last.toSpliced(last.length, 0, item);
  return grown.length < CHUNK
    ? { chunks, last: grown, skip }
    : { chunks: chunks.concat([grown]), last: [], skip };
}

/** Without its first `count` items. */
function drop<Item>(fifo: Fifo<Item>, count: number): Fifo<Item> {
  if (count === 0) return fifo;
  if (count >= size(fifo)) return empty;
  const skip = fifo.skip + count;
  const chunks = skip < CHUNK ? fifo.chunks : fifo.chunks.slice(Math.floor(skip / CHUNK));
  return { chunks, last: fifo.last, skip: skip % CHUNK };
}

/** With `item` at `index`. It costs as much as there are items behind it. */
function insert<Item>(fifo: Fifo<Item>, index: number, item: Item): Fifo<Item> {
  if (index >= size(fifo)) return push(fifo, item);
  const offset = index + fifo.skip;
  const whole = Math.floor(offset / CHUNK);
  const rest = [...fifo.chunks.slice(whole), fifo.last].flatMap((chunk) => chunk);
  rest.splice(offset % CHUNK, 0, item);
  const chunks = fifo.chunks.slice(0, whole);
  let start = 0;
  for (; start + CHUNK <= rest.length; start += CHUNK) chunks.push(rest.slice(start, start + CHUNK));
  return { chunks, last: rest.slice(start), skip: fifo.skip };
}

export const Fifo = { empty, size, at, push, drop, insert };
