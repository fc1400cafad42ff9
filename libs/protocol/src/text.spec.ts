import { headOf, shorten, tailOf } from './text';

const CHARACTERS = ['a', '😀', '👨‍👩‍👧‍👦', '🇳🇴', '🇸🇪', '👍🏽', '1️⃣', 'e\u0301', '\r\n', '語', 'z'];

describe('cutting text', () => {
  it('leaves text that fits, and counts the ellipsis in the limit', () => {
    expect(shorten('abcde', 5)).toBe('abcde');
    expect(shorten('abcdef', 5)).toBe('abcd…');
    expect(shorten('ab👨‍👩‍👧‍👦', 10)).toBe('ab…');
    expect(shorten('abc', 0)).toBe('');
  });

  it('keeps as many whole characters as fit, at every length', () => {
    const text = CHARACTERS.join('');
    const heads = [...CHARACTERS.map((_, count) => CHARACTERS.slice(0, count).join('')), text].reverse();
    const tails = [...CHARACTERS.map((_, skipped) => CHARACTERS.slice(skipped).join('')), ''];
    for (let length = 0; length <= text.length; length++) {
      expect(headOf(text, length)).toBe(heads.find((head) => head.length <= length));
      expect(tailOf(text, length)).toBe(tails.find((tail) => tail.length <= length));
    }
  });

  it('keeps the pairs of a long row of flags', () => {
    const flags = '🇳🇴'.repeat(1000);
    for (const length of [2000, 2001, 2002, 2003]) {
      expect(headOf(flags, length)).toBe('🇳🇴'.repeat(500));
      expect(tailOf(flags, length)).toBe('🇳🇴'.repeat(500));
    }
  });
});
