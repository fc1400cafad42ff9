import parseDiff, { type Change, type File } from 'parse-diff';
import { type ReactNode, useMemo, useState } from 'react';
import { plural, sum } from '../../ui/format';
import { Prose, Text } from '../../ui/text';
import { useFirst } from '../../ui/value';

const LINES_AT_ONCE = 400;
const FILES_OPEN = 10;

function Line({ line }: { line: Change | string }): ReactNode {
  if (typeof line === 'string')
    return (
      <li className="hunk">
        <Text>{line}</Text>
      </li>
    );
  return (
    <li className={line.type}>
      <span aria-hidden>{line.type === 'normal' ? line.ln2 : line.ln}</span>
      <Text>{line.content}</Text>
    </li>
  );
}

function nameOf({ from, to, deleted, new: added }: File): string {
  if (deleted) return `${from} (deleted)`;
  if (added) return `${to} (new)`;
  return from === to ? `${to}` : `${from} → ${to}`;
}

function FileDiff({ file, startsOpen }: { file: File; startsOpen: boolean }): ReactNode {
  const [open, setOpen] = useState(startsOpen);
  const [lines, more] = useFirst(
    file.chunks.flatMap(({ content, changes }) => [content, ...changes]),
    LINES_AT_ONCE,
  );
  return (
    <details className="card diff" open={open} onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>
        <code>
          <Text>{nameOf(file)}</Text>
        </code>{' '}
        <span className="added">+{file.additions}</span> <span className="removed">−{file.deletions}</span>
      </summary>
      {open && (
        <ol>
          {file.oldMode && file.newMode && file.oldMode !== file.newMode && (
            <Line line={`Mode ${file.oldMode} → ${file.newMode}`} />
          )}
          {lines.length === 0 && (
            <Line line="No lines to show: it is binary or empty, or only its name or mode changed." />
          )}
          {lines.map((line, i) => (
            <Line key={i} line={line} />
          ))}
        </ol>
      )}
      {open && more}
    </details>
  );
}

/** A unified diff, file by file. */
export function Diff({ text }: { text: string }): ReactNode {
  const all = useMemo(() => parseDiff(text), [text]);
  const [files, more] = useFirst(all);
  if (all.length === 0) return <Prose>{text}</Prose>;
  return (
    <div className="section">
      <p className="fine">
        {plural(all.length, 'file')},{' '}
        <span className="added">+{sum(all.map(({ additions }) => additions))}</span>{' '}
        <span className="removed">−{sum(all.map(({ deletions }) => deletions))}</span>
      </p>
      {files.map((file, i) => (
        <FileDiff key={i} file={file} startsOpen={i < FILES_OPEN} />
      ))}
      {more}
    </div>
  );
}
