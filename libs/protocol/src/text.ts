/** Cuts text between the characters that a reader sees. Lengths count UTF-16 units, as `length` does. */

/** How far around a cut is examined. The longest emoji takes about 15 units. */
const CONTEXT_LENGTH = 256;
const PLAIN_ASCII = /^[ -~]*$/;

let segmenter: Intl.Segmenter | undefined;

/** The start and the end of the character that holds `text[index]`. */
function characterAt(text: string, index: number): { start: number; end: number } {
  if (PLAIN_ASCII.test(text.slice(Math.max(0, index - 1), index + 2)))
    return { start: index, end: index + 1 };
  let from = Math.max(0, index - CONTEXT_LENGTH);
  // Flags are pairs of letters, counted from the first in a row, so the count must not begin within the row.
  while (from > 0 && /[\udc00-\udfff\ud83c]/.test(text[from]!)) from -= 1;
  // Made on first need, because loading its tables slows a command's start.
  segmenter ??= new Intl.Segmenter();
  const found = segmenter.segment(text.slice(from, index + CONTEXT_LENGTH)).containing(index - from)!;
  return { start: from + found.index, end: from + found.index + found.segment.length };
}

/** The longest start of `text` that fits `maxLength`. */
export function headOf(text: string, maxLength: number): string {
  if (text.length <= maxLength) return text;
  return maxLength > 0 ? text.slice(0, characterAt(text, maxLength).start) : '';
}

/** The longest end of `text` that fits `maxLength`. */
export function tailOf(text: string, maxLength: number): string {
  if (text.length <= maxLength) return text;
  return maxLength > 0 ? text.slice(characterAt(text, text.length - maxLength - 1).end) : '';
}

/** `text` if it fits `maxLength`, or else its start and `…`, which together do. */
export function shorten(text: string, maxLength: number): string {
  if (text.length <= maxLength) return text;
  return maxLength > 0 ? `${headOf(text, maxLength - 1)}…` : '';
}
