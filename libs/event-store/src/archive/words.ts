import type { SearchText } from './archive';

/** How text is cut into the words that a search compares. Case and accents make no difference. */

const MAX_WORD_LENGTH = 64;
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

/** The distinct words that a text can be found by. */
export function wordsToIndex({ json, path }: SearchText): string[] {
  const words = new Set<string>();
  const visit = (value: unknown): void => {
    if (typeof value === 'string' || typeof value === 'number') collect(String(value), words, true);
    else if (typeof value === 'object' && value) Object.values(value).forEach(visit);
  };
  visit(
    path.reduce(
      (value, field) => (value as Record<string, unknown> | null)?.[field],
      JSON.parse(json) as unknown,
    ),
  );
  return [...words];
}
