import { createContext, type ReactNode, use, useState } from 'react';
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

/** What the Markdown parser is to show for a text, since its output cannot hold marks. */
export const spellOutHidden = (text: string): string =>
  text.replace(new RegExp(DECEPTIVE, 'gu'), (run) => `⟨${nameOf(run)}⟩`);

/** Whether long texts start folded. What a person decides on never does. */
export const Folding = createContext(true);

/** The start of a long text, and a way to all of it. */
export function Folded({
  text,
  children,
}: {
  text: string;
  children: (shown: string) => ReactNode;
}): ReactNode {
  const folds = use(Folding);
  const [whole, setWhole] = useState(false);
  const start = headOf(text, CLIP_LENGTH).split('\n', CLIP_LINES).join('\n');
  if (!folds || start.length === text.length) return children(text);
  return (
    <>
      {children(whole ? text : `${start}…`)}
      <button type="button" className="link" aria-expanded={whole} onClick={() => setWhole(!whole)}>
        {whole ? 'Show less' : 'Show all'}
      </button>
    </>
  );
}

/** A block of text exactly as it was written, with its line breaks. */
export function Prose({ children }: { children: string }): ReactNode {
  return (
    <Folded text={children}>
      {(shown) => (
        <p className="prose">
          <Text>{shown}</Text>
        </p>
      )}
    </Folded>
  );
}
