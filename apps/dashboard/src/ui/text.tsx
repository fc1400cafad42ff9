import { type ReactNode, useState } from 'react';
import { stringifyJson } from '#protocol/json';
import { headOf } from '#protocol/text';

/** Everything that an agent wrote reaches the page through these. */

/** In prose: what hides words or reorders them. Joiners and selectors stay, since scripts and emoji need them. */
const DECEPTIVE = /((?:(?![\t\n\u200c\u200d]|\r\n|\ufe0e|\ufe0f)[\p{C}\p{Default_Ignorable_Code_Point}])+)/u;
/** In a command: every character that does not show as itself. */
const UNSEEN = /((?:(?! )[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800])+)/u;
/** In a command: what may pass for a plain letter. */
const NOT_ASCII = /([^ -~]+)/u;

/** What is shown of a long text until the reader asks for all of it. */
const CLIP_LENGTH = 1200;
const CLIP_LINES = 24;
const NAMED_IN_A_RUN = 6;
/** Past this many, marks are merged or written as plain text, so that a long message cannot make a page of a million nodes. */
const MAX_MARKS = 200;

const codePoint = (char: string): string =>
  `U+${char.codePointAt(0)!.toString(16).toUpperCase().padStart(4, '0')}`;

function nameOf(run: string): string {
  const chars = [...run];
  const more = chars.length > NAMED_IN_A_RUN ? ` and ${chars.length - NAMED_IN_A_RUN} more` : '';
  return chars.slice(0, NAMED_IN_A_RUN).map(codePoint).join(' ') + more;
}

function reveal(text: string, pattern: RegExp, rest: (text: string) => ReactNode = String): ReactNode {
  const parts = text.split(pattern);
  if (parts.length > 2 * MAX_MARKS)
    return parts.map((part, i) => (i % 2 ? `⟨${nameOf(part)}⟩` : part)).join('');
  return parts.map((part, i) =>
    i % 2 ? (
      <mark key={i} className="unseen" title="An invisible or direction-changing character">
        {nameOf(part)}
      </mark>
    ) : (
      rest(part)
    ),
  );
}

function markForeign(text: string): ReactNode {
  const parts = text.split(NOT_ASCII);
  return (parts.length > 2 * MAX_MARKS ? ['', text] : parts).map((part, i) =>
    i % 2 ? (
      <mark key={i} className="foreign" title={`Not ASCII: ${nameOf(part)}`}>
        {part}
      </mark>
    ) : (
      part
    ),
  );
}

export const hasUnusualCharacters = (command: string): boolean => NOT_ASCII.test(command);

/** Words within a line. */
export function Text({ children }: { children: string }): ReactNode {
  return <bdi>{reveal(children, DECEPTIVE)}</bdi>;
}

/** A command, whole, in the order of its bytes and with every character to be seen. */
export function Command({ children }: { children: string }): ReactNode {
  return <code className="command">{reveal(children, UNSEEN, markForeign)}</code>;
}

function Clipped({ text }: { text: string }): ReactNode {
  const [whole, setWhole] = useState(false);
  const start = headOf(text, CLIP_LENGTH).split('\n', CLIP_LINES).join('\n');
  if (whole || start.length === text.length) return <Text>{text}</Text>;
  return (
    <>
      <Text>{`${start}…  `}</Text>
      <button type="button" className="link" onClick={() => setWhole(true)}>
        Show all
      </button>
    </>
  );
}

/** A block of text, with its line breaks. */
export function Prose({ children }: { children: string }): ReactNode {
  return (
    <p className="prose">
      <Clipped text={children} />
    </p>
  );
}

/** Any JSON value: a string as prose, and anything else as indented JSON. */
export function Value({ of }: { of: unknown }): ReactNode {
  if (typeof of === 'string') return <Prose>{of}</Prose>;
  return (
    <pre className="json">
      <Clipped text={stringifyJson(of ?? null, 2)} />
    </pre>
  );
}
