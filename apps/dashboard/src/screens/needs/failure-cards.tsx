import { RotateCcw } from 'lucide-react';
import type { ReactNode } from 'react';
import type { MailStatus, Output, TaskSummary } from '#protocol';
import { call } from '../../bus/client';
import { useAction, useLive } from '../../bus/live';
import { isOverseer, useMe } from '../../bus/session';
import { writeOnce } from '../../bus/writes';
import { DecisionButton } from '../../ui/decision-button';
import { FormButton } from '../../ui/form-dialog';
import { plural, words } from '../../ui/format';
import { Open, Party } from '../../ui/links';
import { Badge, Caution, Problem } from '../../ui/parts';
import type { SteadyItem } from '../../ui/steady-list';
import { Text } from '../../ui/text';
import { Ago } from '../../ui/time';
import { CancelButton } from '../delegations/task-actions';
import { Kind } from '../flows/kind';
import { Card, NO_LONGER_WAITING } from './card';

function Overdue({ task, gone }: { task: TaskSummary; gone: boolean }): ReactNode {
  const latest = useLive('getTask', { id: task.id }, { topics: [], enabled: gone }).data;
  return (
    <Card
      tone="warn"
      badges={<Badge tone="warn">overdue</Badge>}
      from={task.to}
      task={task.id}
      at={task.created_at}
      outcome={
        gone && (latest?.closed_at ? (latest.reason ?? `It has ${words(latest.status)}.`) : NO_LONGER_WAITING)
      }
      controls={
        <div className="actions">
          <CancelButton task={task} />
          <span className="late">
            due <Ago at={task.deadline!} />
          </span>
        </div>
      }
    >
      <Open panel="task" id={task.id} className="title question two-lines">
        <Text>{task.description}</Text>
      </Open>
    </Card>
  );
}

export const overdueItem = (task: TaskSummary): SteadyItem => ({
  key: `overdue ${task.id}`,
  render: (gone) => <Overdue task={task} gone={gone} />,
});

type DeadLetterView = Output<'listDeadLetters'>['dead_letters'][number];
type Outcome = 'replayed' | 'discarded';
const REPLAYED: readonly (MailStatus | undefined)[] = ['queued', 'delivered', 'acked'];

/** Who replayed or discarded it last. Only the audit log knows, so an agent is not told. */
function useLastAction({ ref, to, dead_lettered_at }: DeadLetterView, enabled: boolean): string | undefined {
  const search = { agent: to, since: dead_lettered_at, order: 'desc' } as const;
  const options = { topics: [], enabled };
  const replays =
    useLive('searchAudit', { ...search, type: 'message.replayed' }, options).data?.records ?? [];
  const discards =
    useLive('searchAudit', { ...search, type: 'message.discarded' }, options).data?.records ?? [];
  const record = [...discards, ...replays].find((each) => each.ref === ref);
  return (
    record &&
    `${typeof record.by === 'string' ? record.by : 'The bus'} ${record.type.replace('message.', '')} it.`
  );
}

function DeadLetter({ deadLetter, gone }: { deadLetter: DeadLetterView; gone: boolean }): ReactNode {
  const { ref, from, to, attempts, message } = deadLetter;
  const me = useMe();
  const settle = async (outcome: Outcome): Promise<string> => {
    await writeOnce<unknown>(
      () => call(outcome === 'replayed' ? 'replayDeadLetter' : 'discardDeadLetter', { ref, agent: to }),
      async () => {
        const { recipients } = await call('getMessage', { ref });
        const status = recipients.find(({ agent }) => agent === to)?.status;
        if (outcome === 'replayed') return REPLAYED.includes(status);
        const { dead_letters, next } = await call('listDeadLetters', { agent: to, limit: 1000 });
        return !REPLAYED.includes(status) && !next && !dead_letters.some((each) => each.ref === ref);
      },
    );
    return `${me.id} ${outcome} it.`;
  };
  const act = useAction(settle);
  const busy = act.isPending || act.isSuccess;
  const lastAction = useLastAction(deadLetter, gone && isOverseer(me));
  const task = message.type === 'task_delegation' ? message.task : undefined;
  return (
    <Card
      tone="warn"
      badges={<Badge tone="bad">dead letter</Badge>}
      from={from}
      task={task?.id ?? null}
      at={deadLetter.dead_lettered_at}
      outcome={act.data ?? (gone && (lastAction ?? NO_LONGER_WAITING))}
      controls={
        me.role !== 'auditor' && (
          <>
            <div className="actions">
              <DecisionButton disabled={busy} onDecide={() => act.mutate('replayed')}>
                <RotateCcw aria-hidden /> Replay
              </DecisionButton>
              {task ? (
                <FormButton
                  label="Discard"
                  button={{ className: 'quiet' }}
                  title="Discard this delegation?"
                  submit="Discard it and fail the task"
                  danger
                  act={() => settle('discarded')}
                >
                  <p className="question two-lines">
                    <Text>{task.description}</Text>
                  </p>
                  <Caution>
                    {to} will never get it, so the task fails for good, and so does what depends on it. Replay
                    gives {to} another try.
                  </Caution>
                </FormButton>
              ) : (
                <DecisionButton className="quiet" disabled={busy} onDecide={() => act.mutate('discarded')}>
                  Discard
                </DecisionButton>
              )}
            </div>
            <Problem error={act.error} />
          </>
        )
      }
    >
      <p className="row">
        <Kind kind={message.type} />
        <span>
          <Party id={to} /> did not handle it in {plural(attempts, 'attempt')}.
        </span>
        <Open panel="message" id={ref}>
          Read it
        </Open>
      </p>
    </Card>
  );
}

export const deadLetterItem = (deadLetter: DeadLetterView): SteadyItem => ({
  key: `dead letter ${deadLetter.ref} ${deadLetter.to} ${deadLetter.dead_lettered_at}`,
  render: (gone) => <DeadLetter deadLetter={deadLetter} gone={gone} />,
});
