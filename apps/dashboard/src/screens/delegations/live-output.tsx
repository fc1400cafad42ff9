import { useQuery } from '@tanstack/react-query';
import { Send } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import type { PastMessage, TaskView } from '#protocol';
import { stringifyJson } from '#protocol/json';
import { shorten } from '#protocol/text';
import { call, newId } from '../../bus/client';
import { type Freshness, queries, useAction } from '../../bus/live';
import { useMe } from '../../bus/session';
import { sendOnce } from '../../bus/writes';
import { useDraft } from '../../ui/drafts';
import { timeOfDay } from '../../ui/format';
import { Loaded, Problem } from '../../ui/parts';
import { Text } from '../../ui/text';

const PAGE = 200;
const LINES_KEPT = 500;
const LINE_LENGTH = 2000;

interface Line {
  ref: string;
  at: string;
  /** Set for an instruction. */
  from?: string;
  text: string;
}

interface Transcript {
  /** From the full pages, which cannot change. */
  earlier: Line[];
  after?: string;
  lines: Line[];
}

function lineOf(message: PastMessage): Line[] {
  const line = (value: unknown, from?: string): Line[] => {
    const text = shorten(typeof value === 'string' ? value : stringifyJson(value), LINE_LENGTH);
    return [{ ref: message.ref, at: message.accepted_at, from, text }];
  };
  if (message.type === 'message') return line(message.body, message.from);
  const reports =
    message.type === 'task_response' && message.status === 'in_progress' && message.result !== undefined;
  return reports ? line(message.result) : [];
}

/** Reads on from where the last read ended. */
async function readOn(
  id: string,
  { earlier, after }: Omit<Transcript, 'lines'> = { earlier: [] },
): Promise<Transcript> {
  const { messages, next } = await call('listTaskMessages', { id, limit: PAGE, after });
  const lines = [...earlier, ...messages.flatMap(lineOf)].slice(-LINES_KEPT);
  return next === null ? { earlier, after, lines } : readOn(id, { earlier: lines, after: next });
}

function Steer({ task: { id: task_id, to } }: { task: TaskView }): ReactNode {
  const me = useMe();
  const [text, setText] = useDraft(`instruction ${task_id}`);
  const [id, setId] = useState(newId);
  const steer = useAction(
    async () => {
      await sendOnce(me, { type: 'message', id: id, task_id, body: text.trim() });
      setText('');
      setId(newId());
    },
    () => `Sent to ${to}`,
  );
  const ready = text.trim() !== '' && !steer.isPending;
  return (
    <>
      <div className="reply">
        <textarea
          rows={1}
          aria-label="Instruction"
          placeholder={`Tell ${to} something while it works…`}
          value={text}
          onChange={({ target }) => setText(target.value)}
          onKeyDown={({ key, ctrlKey, metaKey }) =>
            key === 'Enter' && (ctrlKey || metaKey) && ready && steer.mutate()
          }
        />
        <button
          className={ready ? 'primary' : ''}
          aria-disabled={!ready}
          onClick={() => ready && steer.mutate()}
        >
          <Send aria-hidden /> Steer
        </button>
      </div>
      <Problem error={steer.error} />
    </>
  );
}

/** What the worker reports as it goes, with the instructions that it was sent, and a way to send another. */
export function LiveOutput({ task }: { task: TaskView }): ReactNode {
  const me = useMe();
  const queryKey = ['transcript', task.id];
  const query = useQuery({
    queryKey,
    queryFn: () => readOn(task.id, queries.getQueryData<Transcript>(queryKey)),
    meta: { topics: ['messages'] } satisfies Freshness,
    gcTime: 0,
  });
  return (
    <>
      {/* Its column is reversed, which keeps it scrolled to the end. */}
      <div className="live-output" role="log" aria-label="Output" tabIndex={0}>
        <Loaded query={query}>
          {({ lines }) => (
            <ol>
              {lines.length === 0 && <li className="muted">{task.to} has reported no progress.</li>}
              {lines.map(({ ref, at, from, text }) => (
                <li key={ref} className={from && 'instruction'}>
                  <time dateTime={at}>{timeOfDay(at)}</time>
                  <p className="prose">
                    {from && <strong>{from}: </strong>}
                    <Text>{text}</Text>
                  </p>
                </li>
              ))}
            </ol>
          )}
        </Loaded>
      </div>
      {!task.closed_at && task.to !== me.id && (me.role === 'human' || task.from === me.id) && (
        <Steer task={task} />
      )}
    </>
  );
}
