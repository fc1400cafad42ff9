import { Ban, Eraser, Flag, RotateCcw } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import type { TaskSummary, TaskView } from '#protocol';
import { call } from '../../bus/client';
import { isOverseer, useMe } from '../../bus/session';
import { sendOnce, writeOnce } from '../../bus/writes';
import { PauseButton } from '../../shell/pauses';
import { FormButton } from '../../ui/form-dialog';
import { plural } from '../../ui/format';
import { Field } from '../../ui/forms';
import { Caution } from '../../ui/parts';
import { Prose } from '../../ui/text';
import { ProofButton } from '../audit/proof';
import { mayDelegate, StartTask } from './start';

/** An erasure answers only once the text is gone. */
const ERASURE_TIMEOUT_MS = 120_000;

/** `delegatorAbove`: the viewer delegated one of this task's ancestors. */
export function CancelButton(props: {
  task: TaskSummary;
  compact?: boolean;
  delegatorAbove?: boolean;
}): ReactNode {
  const { task, compact } = props;
  const me = useMe();
  const allowed = me.role === 'human' || task.from === me.id || props.delegatorAbove;
  if (!allowed || task.closed_at) return null;
  const below =
    task.open_children > 0 && ` So do its ${plural(task.open_children, 'open sub-task')} and all below.`;
  return (
    <FormButton
      label={
        <>
          <Ban aria-hidden /> {!compact && 'Cancel'}
        </>
      }
      button={{
        className: compact ? 'icon cancel' : 'danger',
        'aria-label': `Cancel ${task.id}`,
        title: 'Cancel',
      }}
      title={below ? 'Cancel this branch?' : 'Cancel this task?'}
      draft={`cancel ${task.id}`}
      submit={below ? 'Cancel the branch' : 'Cancel the task'}
      danger
      act={async (field, id) => {
        await sendOnce(me, { type: 'task_cancel', id, task_id: task.id, reason: field('reason') });
        return `Cancelled ${task.id}`;
      }}
    >
      <div className="question">
        <Prose>{task.description}</Prose>
      </div>
      <p className="muted">It closes for good, with its open questions and approvals.{below}</p>
      <Field label="Reason" hint="optional, and shown to the workers">
        <input name="reason" maxLength={2000} autoComplete="off" />
      </Field>
    </FormButton>
  );
}

function RetryButton({ task }: { task: TaskView }): ReactNode {
  const [open, setOpen] = useState(false);
  return (
    <>
      <button onClick={() => setOpen(true)}>
        <RotateCcw aria-hidden /> Retry
      </button>
      {open && <StartTask retryOf={task} onClose={() => setOpen(false)} />}
    </>
  );
}

function DisputeButton({ task: { id, to } }: { task: TaskView }): ReactNode {
  const me = useMe();
  return (
    <FormButton
      label={
        <>
          <Flag aria-hidden /> Dispute
        </>
      }
      title="Dispute this result?"
      draft={`dispute ${id}`}
      submit="Dispute the result"
      danger
      act={async (field) => {
        await writeOnce<unknown>(
          () => call('disputeTask', { id, reason: field('reason') ?? '' }),
          () => call('getTask', { id }).then(({ dispute }) => dispute?.by === me.id),
        );
        return `Disputed ${id}`;
      }}
    >
      <p className="muted">
        The task stays completed. {to} is told, and its reputation falls. This cannot be undone.
      </p>
      <Field label="What is wrong">
        <textarea name="reason" rows={3} maxLength={2000} required />
      </Field>
    </FormButton>
  );
}

/** For admins. */
export function EraseButton({ of }: { of: { task_id: string } | { ref: string } }): ReactNode {
  const what = 'task_id' in of ? 'task' : 'message';
  if (useMe().role !== 'admin') return null;
  return (
    <FormButton
      label={
        <>
          <Eraser aria-hidden /> Erase
        </>
      }
      button={{ className: 'danger' }}
      title={`Erase this ${what}?`}
      draft={`erase ${JSON.stringify(of)}`}
      submit="Erase for good"
      danger
      act={async (field) => {
        await writeOnce(() =>
          call('erase', { ...of, reason: field('reason') ?? '' }, { timeoutMs: ERASURE_TIMEOUT_MS }),
        );
        return `Erased the ${what}`;
      }}
    >
      <Caution>
        {what === 'task'
          ? 'All that was written in this task and those below it is deleted for good. Any that is open is cancelled first.'
          : 'Its text is deleted for good.'}{' '}
        Who did what and when stays on record.
      </Caution>
      <Field label="Reason" hint="it stays on record, so do not quote the text">
        <input name="reason" maxLength={1000} autoComplete="off" required />
      </Field>
    </FormButton>
  );
}

export function TaskActions({ task }: { task: TaskView }): ReactNode {
  const me = useMe();
  const disputable = task.status === 'completed' && task.assurance !== 'verified' && !task.dispute;
  return (
    <div className="actions">
      {isOverseer(me) && <ProofButton of={{ task: task.id }}>Proof</ProofButton>}
      {!task.closed_at && <PauseButton task_id={task.id} />}
      {task.closed_at && mayDelegate(me) && <RetryButton task={task} />}
      {disputable && task.to !== me.id && (me.role === 'human' || task.from === me.id) && (
        <DisputeButton task={task} />
      )}
      <CancelButton task={task} />
      <EraseButton of={{ task_id: task.id }} />
    </div>
  );
}
