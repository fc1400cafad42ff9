import { RotateCcw } from 'lucide-react';
import type { ReactNode } from 'react';
import type { Output, TaskSummary } from '#protocol';
import { call } from '../../bus/client';
import { useAction } from '../../bus/live';
import { useMe } from '../../bus/session';
import { plural } from '../../ui/format';
import { Open, Route } from '../../ui/links';
import { Problem } from '../../ui/parts';
import { Text } from '../../ui/text';
import { Ago } from '../../ui/time';
import { CancelButton } from '../delegations/cancel';
import { Kind } from '../flows/flows';

export function Overdue({ task }: { task: TaskSummary }): ReactNode {
  return (
    <article className="card trouble">
      <Open panel="task" id={task.id} className="title two-lines">
        <Text>{task.description}</Text>
      </Open>
      <div className="row">
        <Route from={task.from} to={task.to} />
        <span className="late">
          due <Ago at={task.deadline!} />
        </span>
        <CancelButton task={task} compact />
      </div>
    </article>
  );
}

export function DeadLetter({
  deadLetter,
}: {
  deadLetter: Output<'listDeadLetters'>['dead_letters'][number];
}): ReactNode {
  const { ref, from, to, attempts, message } = deadLetter;
  const me = useMe();
  const act = useAction(
    (operation: 'replayDeadLetter' | 'discardDeadLetter') => call(operation, { ref, agent: to }),
    (result) => ('replayed' in result ? `Queued again for ${to}` : 'Discarded. It stays in the log.'),
  );
  return (
    <article className="card trouble">
      <div className="row">
        <Route from={from} to={to} /> <Kind kind={message.type} />
      </div>
      <p className="row fine">
        <span>
          Gave up after {plural(attempts, 'attempt')}, <Ago at={deadLetter.dead_lettered_at} />
        </span>
        <Open panel="message" id={ref}>
          Read it
        </Open>
      </p>
      {me.role !== 'auditor' && (
        <div className="actions">
          <button disabled={act.isPending} onClick={() => act.mutate('replayDeadLetter')}>
            <RotateCcw aria-hidden /> Replay
          </button>
          <button className="quiet" disabled={act.isPending} onClick={() => act.mutate('discardDeadLetter')}>
            Discard
          </button>
        </div>
      )}
      <Problem error={act.error} />
    </article>
  );
}
