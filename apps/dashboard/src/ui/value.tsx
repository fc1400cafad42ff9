import { Code, Paperclip } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { citedIn } from '#protocol/citations';
import { isJsonObject, stringifyJson } from '#protocol/json';
import { CopyButton } from './copy-button';
import { plural } from './format';
import { Open } from './links';
import { isMarkdown, Markdown } from './markdown';
import { Folded, Prose, Text } from './text';

const ENTRIES_AT_ONCE = 50;
/** Deeper levels, and larger lists below the top, start folded. */
const OPEN_LEVELS = 3;
const OPEN_ENTRIES = 12;
const ARTIFACTS_SHOWN = 20;
const ARTIFACT_URL = /^\/api\/v1\/artifacts\/[0-9a-f]{64}$/;

/** Text that a person or an agent wrote, which may be Markdown. */
export function RichText({ children }: { children: string }): ReactNode {
  if (!isMarkdown(children)) return <Prose>{children}</Prose>;
  return <Folded text={children}>{(shown) => <Markdown>{shown}</Markdown>}</Folded>;
}

/** The start of a long list, and a way to more of it. */
export function useFirst<Item>(items: Item[], step = ENTRIES_AT_ONCE): [Item[], ReactNode] {
  const [shown, setShown] = useState(step);
  return [
    items.slice(0, shown),
    items.length > shown && (
      <button type="button" className="link" onClick={() => setShown(shown + 4 * step)}>
        Show more of {items.length.toLocaleString('en')}
      </button>
    ),
  ];
}

const entriesOf = (value: unknown): [string, unknown][] =>
  Array.isArray(value) || isJsonObject(value) ? Object.entries(value) : [];

function Entry({ name, value, level }: { name: string; value: unknown; level: number }): ReactNode {
  const size = entriesOf(value).length;
  const [open, setOpen] = useState(level < OPEN_LEVELS && size <= OPEN_ENTRIES);
  const key = (
    <span className="json-key">
      <Text>{name}</Text>
    </span>
  );
  if (size === 0)
    return (
      <div className={typeof value === 'string' && value.includes('\n') ? 'json-entry block' : 'json-entry'}>
        {key}
        <div>
          <Json value={value} level={level} />
        </div>
      </div>
    );
  return (
    <details open={open} onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>
        {key} <span className="tally">{plural(size, Array.isArray(value) ? 'item' : 'field')}</span>
      </summary>
      {open && <Json value={value} level={level} />}
    </details>
  );
}

function Json({ value, level }: { value: unknown; level: number }): ReactNode {
  const [entries, more] = useFirst(entriesOf(value));
  if (typeof value === 'string' && value)
    return (
      <>
        {!ARTIFACT_URL.test(value) && <RichText>{value}</RichText>}
        <Citations text={value} />
      </>
    );
  if (entries.length === 0) return <code>{stringifyJson(value ?? null)}</code>;
  return (
    <div className="json-entries">
      {entries.map(([name, each]) => (
        <Entry
          key={name}
          name={Array.isArray(value) ? `${Number(name) + 1}.` : name}
          value={each}
          level={level + 1}
        />
      ))}
      {more}
    </div>
  );
}

/** A link to each artifact that a text cites. */
export function Citations({ text }: { text: string }): ReactNode {
  const [hashes, more] = useFirst(citedIn(text) ?? [], ARTIFACTS_SHOWN);
  return (
    hashes.length > 0 && (
      <p className="row">
        {hashes.map((sha256) => (
          <Open key={sha256} panel="artifact" id={sha256} className="chip">
            <Paperclip aria-hidden /> Artifact {sha256.slice(0, 8)}
          </Open>
        ))}
        {more}
      </p>
    )
  );
}

const sourceOf = (value: unknown): string =>
  typeof value === 'string' ? value : stringifyJson(value ?? null, 2);

/** Any JSON value, laid out for reading. */
export const BareValue = ({ of }: { of: unknown }): ReactNode => <Json value={of} level={0} />;

/** The same in a box, with a way to see and copy exactly what was written. */
export function Value({ of }: { of: unknown }): ReactNode {
  const [exact, setExact] = useState(false);
  return (
    <div className="value">
      <div className="value-tools">
        <button
          type="button"
          className="icon"
          aria-label="Show the source"
          title="Show the source"
          aria-pressed={exact}
          onClick={() => setExact(!exact)}
        >
          <Code aria-hidden />
        </button>
        <CopyButton text={() => sourceOf(of)} />
      </div>
      <div className={exact ? 'value-body source' : 'value-body'}>
        {exact ? <Prose>{sourceOf(of)}</Prose> : <BareValue of={of} />}
      </div>
    </div>
  );
}
