import { type ReactNode, useState } from 'react';
import { call, newId } from '../../bus/client';
import { useAction } from '../../bus/live';
import { useMe } from '../../bus/session';
import { signedBy } from '../../bus/signing';
import { AgentInput } from '../../ui/agent-options';
import { Dialog } from '../../ui/dialog';
import { linesOf } from '../../ui/format';
import { Field, type Fields, Form } from '../../ui/forms';

export function StartTask({ onClose }: { onClose: () => void }): ReactNode {
  const me = useMe();
  // Kept across retries, so that the bus deduplicates them.
  const [id] = useState(newId);
  const start = useAction(
    async (field: Fields) => {
      const [criteria, deadline] = [field('criteria'), field('deadline')];
      const task = {
        id: `task-${id}`,
        description: field('description') ?? '',
        success_criteria: criteria ? linesOf(criteria) : undefined,
        deadline: deadline && new Date(deadline).toISOString(),
        verifier: field('verifier'),
        // Null starts a new tree. Otherwise the bus would infer a parent from the tasks that this identity
        // holds.
        parent_task_id: me.role === 'human' || me.originator ? null : undefined,
      };
      const message = { type: 'task_delegation', id, from: me.id, to: field('to') ?? '', task } as const;
      const { warnings = [] } = await call('send', message, await signedBy(me));
      onClose();
      return [`Delegated to ${message.to}.`, ...warnings].join(' ');
    },
    (outcome) => outcome,
  );
  return (
    <Dialog title="Start a task" onClose={onClose}>
      <Form action={start} submit="Delegate">
        <Field label="Agent">
          <AgentInput name="to" required />
        </Field>
        <Field label="What is to be done">
          <textarea name="description" rows={3} required />
        </Field>
        <Field label="Success criteria" hint="optional, one a line">
          <textarea name="criteria" rows={2} />
        </Field>
        <div className="pair">
          <Field label="Deadline" hint="optional">
            <input name="deadline" type="datetime-local" />
          </Field>
          <Field label="Verifier" hint="optional">
            <AgentInput name="verifier" />
          </Field>
        </div>
      </Form>
    </Dialog>
  );
}
