import type { SearchText } from './archive';

/** How text is cut into the words that a search compares. Case and accents make no difference. */

const MAX_WORD_LENGTH = 64;
/** A longer text repeats its words so often that it pays to keep each once. */
const SHORT_TEXT_LENGTH = 4096;
const ASCII_WORD = /[a-z0-9]+/g;
const NOT_ASCII = /[^\0-\x7f]/;
const ACCENTS = /[\u0300-\u036f]/g;
/** Scripts that put no space between words. */
const UNSPACED = String.raw`\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}ー\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}`;
const WORD = new RegExp(String.raw`([${UNSPACED}]+)|(?:(?![${UNSPACED}])[\p{L}\p{N}\p{M}])+`, 'gu');

function collect(text: string, words: Set<string>, everyCharacter: boolean): void {
  if (!NOT_ASCII.test(text)) {
    for (const word of text.toLowerCase().match(ASCII_WORD) ?? []) words.add(word.slice(0, MAX_WORD_LENGTH));
    return;
  }
  // By way of upper case, so that "ß" meets "ss".
  const folded = text.normalize('NFKD').replace(ACCENTS, '').toUpperCase().toLowerCase().normalize('NFC');
  for (const [word, unspaced] of folded.matchAll(WORD)) {
    const characters = [...word];
    if (!unspaced) words.add(characters.slice(0, MAX_WORD_LENGTH).join(''));
    // With no spaces to go by, each pair of neighbours counts as a word.
    else
      for (const [i, character] of characters.entries()) {
        if (everyCharacter || characters.length === 1) words.add(character);
        if (i > 0) words.add(characters[i - 1] + character);
      }
  }
}

/** The distinct words of a query. */
export function wordsToFind(text: string): string[] {
  const words = new Set<string>();
  collect(text, words, false);
  return [...words];
}

/** It jumps from space to space, which takes a tenth of the time of a regular expression. */
function mayHaveLongWord(text: string): boolean {
  for (let start = 0; start + MAX_WORD_LENGTH < text.length;) {
    const next = text.lastIndexOf(' ', start + MAX_WORD_LENGTH) + 1;
    if (next <= start) return true;
    start = next;
  }
  return false;
}

/**
 * What a text can be found by. The index itself cuts that at ASCII's spaces and punctuation and ignores ASCII's
 * case, so a short text with nothing else to do goes to it as it is. Any other gives its distinct words.
 */
export function textToIndex({ json, path }: SearchText): string {
  const parts: (string | number)[] = [];
  const visit = (value: unknown): void => {
    if (typeof value === 'string' || typeof value === 'number') parts.push(value);
    else if (typeof value === 'object' && value) Object.values(value).forEach(visit);
  };
  visit(
    path.reduce(
      (value, field) => (value as Record<string, unknown> | null)?.[field],
      JSON.parse(json) as unknown,
    ),
  );
  const text = parts.join(' ');
  if (text.length <= SHORT_TEXT_LENGTH && !NOT_ASCII.test(text) && !mayHaveLongWord(text)) return text;
  const words = new Set<string>();
  collect(text, words, true);
  return [...words].join(' ');
}
