import type { Nodes } from 'hast';
import { memo, type ReactNode } from 'react';
import ReactMarkdown, { type Components } from 'react-markdown';
import remarkGfm from 'remark-gfm';
import { citedIn } from '#protocol/citations';
import { Open } from './links';
import { spellOutHidden } from './text';

/** A heading, list, quote, fence, table, bold text, code or link. Without one, a text is shown as it is. */
const MARKDOWN = /^ {0,3}(#{1,6} |[-*] |\d{1,3}\. |> |```|\|.*\|$)|\*\*\S|`[^`\n]{1,200}`|\]\(\S/m;
/** The parser's time grows faster than its input, with marks that do not pair up and with nesting. */
const MAX_LENGTH = 100_000;
const MAX_MARKS = 5000;
const DEEP_NESTING = /^[ \t>*+.)\d-]{80}/m;

export const isMarkdown = (text: string): boolean =>
  text.length <= MAX_LENGTH &&
  MARKDOWN.test(text) &&
  text.split(/[*_[\]~|]/).length <= MAX_MARKS &&
  !DEEP_NESTING.test(text.replace(/-{3,}/g, '-'));

/** After parsing, since an entity can spell an invisible character too. */
function revealHidden(node: Nodes): void {
  if (node.type === 'text' || node.type === 'raw') node.value = spellOutHidden(node.value);
  if ('children' in node) node.children.forEach(revealHidden);
}

/** A link says where it goes, whatever its text claims. */
function SafeLink({ href = '', children }: { href?: string; children?: ReactNode }): ReactNode {
  const [artifact] = citedIn(href) ?? [];
  if (artifact)
    return (
      <Open panel="artifact" id={artifact}>
        {children}
      </Open>
    );
  const url = URL.canParse(href) ? new URL(href) : undefined;
  if (!url || !['http:', 'https:'].includes(url.protocol)) return children;
  return (
    <>
      <a href={url.href} target="_blank" rel="noreferrer">
        {children}
      </a>{' '}
      <span className="muted">({url.host})</span>
    </>
  );
}

/** An agent's headings are no part of the page's outline. */
const Heading = ({ children }: { children?: ReactNode }): ReactNode => <p className="heading">{children}</p>;

const COMPONENTS: Components = {
  ...Object.fromEntries([1, 2, 3, 4, 5, 6].map((level) => [`h${level}`, Heading])),
  a: SafeLink,
  img: ({ src, alt }) => <SafeLink href={src}>{spellOutHidden(`[image: ${alt}]`)}</SafeLink>,
  input: ({ checked }) => (checked ? '☑' : '☐'),
};

/** HTML in it stays text, and no image is fetched. */
export const Markdown = memo(function Markdown({ children }: { children: string }): ReactNode {
  return (
    <div className="markdown">
      <ReactMarkdown remarkPlugins={[remarkGfm]} rehypePlugins={[() => revealHidden]} components={COMPONENTS}>
        {children}
      </ReactMarkdown>
    </div>
  );
});
