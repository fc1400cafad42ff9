import { Ban } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import type { TaskSummary } from '#protocol';
import { call, newId } from '../../bus/client';
import { useAction } from '../../bus/live';
import { useMe } from '../../bus/session';
import { signedBy } from '../../bus/signing';
import { Dialog } from '../../ui/dialog';
import { plural } from '../../ui/format';
import { Field, type Fields, Form } from '../../ui/forms';
import { Prose } from '../../ui/text';

function Confirm({ task, onClose }: { task: TaskSummary; onClose: () => void }): ReactNode {
  const me = useMe();
  // Kept across retries, so that the bus deduplicates them.
  const [id] = useState(newId);
  const cancel = useAction(
    async (field: Fields) => {
      const message = {
        type: 'task_cancel',
        id,
        from: me.id,
        task_id: task.id,
        reason: field('reason'),
      } as const;
      await call('send', message, await signedBy(me));
      onClose();
    },
    () => `Cancelled ${task.id}`,
  );
  const below =
    task.open_children > 0 && ` So do its ${plural(task.open_children, 'open sub-task')} and all below.`;
  return (
    <Dialog title={below ? 'Cancel this branch?' : 'Cancel this task?'} onClose={onClose}>
      <div className="question">
        <Prose>{task.description}</Prose>
      </div>
      <p className="muted">It closes for good, with its open questions and approvals.{below}</p>
      <Form action={cancel} submit={below ? 'Cancel the branch' : 'Cancel the task'} danger>
        <Field label="Reason" hint="optional, and shown to the workers">
          <input name="reason" maxLength={2000} autoComplete="off" />
        </Field>
      </Form>
    </Dialog>
  );
}

/** `delegatorAbove`: the viewer delegated one of this task's ancestors. */
export function CancelButton(props: {
  task: TaskSummary;
  compact?: boolean;
  delegatorAbove?: boolean;
}): ReactNode {
  const { task, compact } = props;
  const me = useMe();
  const [asking, setAsking] = useState(false);
  const allowed = me.role === 'human' || task.from === me.id || props.delegatorAbove;
  if (!allowed || task.closed_at) return null;
  return (
    <>
      <button
        className={compact ? 'icon cancel' : 'danger'}
        aria-label={`Cancel ${task.id}`}
        title="Cancel"
        onClick={() => setAsking(true)}
      >
        <Ban aria-hidden /> {!compact && 'Cancel'}
      </button>
      {asking && <Confirm task={task} onClose={() => setAsking(false)} />}
    </>
  );
}
