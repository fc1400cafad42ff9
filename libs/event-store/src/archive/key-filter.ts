/** One Bloom filter. */
export interface FilterLayer {
  bits: Uint8Array;
  keys: number;
  /** The last message of the log that added a key. */
  sequence: number;
}

/**
 * With these, a full layer takes an unknown key for a known one once in 500 million times. It must be that rare,
 * since such a send, and all behind it, waits for as long as the database is away.
 */
const BYTES_PER_KEY = 6;
const PROBES = 16;
const FIRST_LAYER_BYTES = 64 * 1024;
const MAX_LAYER_BYTES = 4 * 1024 ** 2;
/** About 64 MiB, for 11 million keys. Past that the layers overfill, and say "maybe" more and more often. */
const MAX_LAYERS = 21;

const fillOf = ({ keys, bits }: FilterLayer): number => (keys * BYTES_PER_KEY) / bits.length;

function mix(hash: number): number {
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35);
  return hash ^ (hash >>> 16);
}

/** Snapshots hold bits that were set by this, so a change needs a new version of every decider. */
function hashesOf(key: string): [first: number, step: number] {
  let first = 0x811c9dc5;
  let step = key.length;
  for (let i = 0; i < key.length; i++) {
    const code = key.charCodeAt(i);
    first = Math.imul(first ^ code, 0x01000193);
    step = Math.imul((step ^ (step >>> 15)) + code, 0x5bd1e995);
  }
  return [mix(first), mix(step) | 1];
}

/** Knows for sure that a key was never added, in six bytes for each that was. It grows a layer at a time. */
export class KeyFilter {
  constructor(private layers: FilterLayer[] = []) {}

  add(key: string, sequence: number): void {
    const layer = this.layerWithRoom();
    const { bits } = layer;
    const [first, step] = hashesOf(key);
    for (let probe = 0; probe < PROBES; probe++) {
      const bit = mix(first + Math.imul(probe, step)) & (bits.length * 8 - 1);
      (bits[bit >>> 3] as number) |= 1 << (bit & 7);
    }
    layer.keys++;
    layer.sequence = sequence;
  }

  mayHave(key: string): boolean {
    const [first, step] = hashesOf(key);
    return this.layers.some(({ bits }) => {
      for (let probe = 0; probe < PROBES; probe++) {
        const bit = mix(first + Math.imul(probe, step)) & (bits.length * 8 - 1);
        if (((bits[bit >>> 3] as number) & (1 << (bit & 7))) === 0) return false;
      }
      return true;
    });
  }

  /** Frees the layers whose keys were all added before this message of the log. */
  dropBefore(sequence: number): void {
    this.layers = this.layers.filter((layer) => layer.sequence >= sequence);
  }

  /** The bits are shared, not copied. They are only ever set, and a bit too many does no harm. */
  dump(): FilterLayer[] {
    return this.layers.map((layer) => ({ ...layer }));
  }

  private layerWithRoom(): FilterLayer {
    const last = this.layers.at(-1);
    if (last && fillOf(last) < 1) return last;
    if (this.layers.length >= MAX_LAYERS)
      return this.layers.reduce((a, b) => (fillOf(b) < fillOf(a) ? b : a));
    const bytes = last ? Math.min(2 * last.bits.length, MAX_LAYER_BYTES) : FIRST_LAYER_BYTES;
    const layer = { bits: new Uint8Array(bytes), keys: 0, sequence: 0 };
    this.layers.push(layer);
    return layer;
  }
}
