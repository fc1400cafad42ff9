/** A time in ms and as text. The last is remembered, since most events of a batch share one. */
let last = { ms: NaN, text: '' };

export function iso(ms: number): string {
  if (ms !== last.ms) last = { ms, text: new Date(ms).toISOString() };
  return last.text;
}

/** The reverse of `iso`. */
export function msOf(text: string): number {
  if (text !== last.text) last = { ms: Date.parse(text), text };
  return last.ms;
}
