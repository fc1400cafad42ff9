import type { ReactNode } from 'react';
import type { AgentView, MessageOf, TaskView, Urgency } from '#protocol';
import { useMe } from '../../bus/session';
import { sendOnce } from '../../bus/writes';
import { AgentInput } from '../../ui/agent-options';
import { FormDialog } from '../../ui/form-dialog';
import { linesOf } from '../../ui/format';
import { Field, type Fields, numberIn } from '../../ui/forms';

/** The lowest trust that may delegate. */
const DELEGATING_TRUST = 2;
const PRIORITIES: Urgency[] = ['low', 'medium', 'high', 'critical'];

export const mayDelegate = ({ role, trust_level }: AgentView): boolean =>
  role === 'human' || (role !== 'auditor' && trust_level >= DELEGATING_TRUST);

type Terms = MessageOf<'task_delegation'>['task'];

function termsOf(field: Fields, earlier: TaskView | undefined): Partial<Terms> {
  const lines = (name: string): string[] | undefined => (field(name) ? linesOf(field(name)) : undefined);
  const time = (name: string): string | undefined => field(name) && new Date(field(name)!).toISOString();
  const budget = { usd: numberIn(field('usd')), tokens: numberIn(field('tokens')) };
  // An empty list allows no path, and must not turn into no limit.
  const noPaths = earlier?.scope.paths?.length === 0 ? [] : undefined;
  const scope = { ...earlier?.scope, paths: lines('paths') ?? noPaths };
  const isSet = (fields: object): boolean => Object.values(fields).some((value) => value !== undefined);
  return {
    success_criteria: lines('success_criteria'),
    checks: lines('checks'),
    verifier: field('verifier'),
    priority: field('priority') as Urgency,
    budget: isSet(budget) ? budget : undefined,
    depends_on: lines('depends_on'),
    deadline: time('deadline'),
    not_before: time('not_before'),
    retries: numberIn(field('retries')),
    scope: isSet(scope) ? scope : undefined,
    retry_of: earlier?.id,
    repository: earlier?.repository ?? undefined,
    escalation_path: earlier?.escalation_path ?? undefined,
    scope_reviewer: earlier?.scope_reviewer ?? undefined,
    plan_task_id: earlier?.plan_task_id ?? undefined,
  };
}

/** With `retryOf`, the form starts from that closed task's terms. */
export function StartTask({
  retryOf: earlier,
  onClose,
}: {
  retryOf?: TaskView;
  onClose: () => void;
}): ReactNode {
  const me = useMe();
  const start = async (field: Fields, id: string): Promise<string> => {
    const task = {
      ...termsOf(field, earlier),
      id: `task-${id}`,
      description: field('description') ?? '',
      // Null starts a new tree. Otherwise the bus would infer a parent from the tasks that this identity holds.
      parent_task_id: me.role === 'human' || me.originator ? null : undefined,
    };
    const to = field('to') ?? '';
    const sent = await sendOnce(me, {
      type: 'task_delegation',
      id,
      to,
      task,
      context: earlier?.context ?? undefined,
    });
    return [`Delegated to ${sent.to ?? to}.`, ...(sent.warnings ?? [])].join(' ');
  };
  return (
    <FormDialog
      title={earlier ? 'Retry as a new task' : 'Start a task'}
      draft={earlier && `retry ${earlier.id}`}
      submit="Delegate"
      act={start}
      onClose={onClose}
    >
      <Field label="Agent" hint="an id, or capability:NAME for the least loaded">
        <AgentInput name="to" required defaultValue={earlier?.to} />
      </Field>
      <Field label="What is to be done">
        <textarea name="description" rows={3} required defaultValue={earlier?.description} />
      </Field>
      <Field label="Success criteria" hint="optional, one a line">
        <textarea name="success_criteria" rows={2} defaultValue={earlier?.success_criteria.join('\n')} />
      </Field>
      <Field label="Checks" hint="optional: commands that must exit 0, one a line">
        <textarea
          name="checks"
          rows={2}
          className="id"
          spellCheck={false}
          defaultValue={earlier?.checks.join('\n')}
        />
      </Field>
      <div className="pair narrow">
        <Field label="Verifier" hint="optional">
          <AgentInput name="verifier" defaultValue={earlier?.verifier ?? undefined} />
        </Field>
        <Field label="Priority">
          <select name="priority" defaultValue={earlier?.priority ?? 'medium'}>
            {PRIORITIES.map((priority) => (
              <option key={priority}>{priority}</option>
            ))}
          </select>
        </Field>
        <Field label="Budget" hint="in dollars">
          <input name="usd" type="number" min={0} step="any" defaultValue={earlier?.budget?.usd} />
        </Field>
      </div>
      <details open={Boolean(earlier?.depends_on.length || earlier?.scope.paths)}>
        <summary>Dependencies, times and limits</summary>
        <div className="pair">
          <Field label="Depends on" hint="task ids, one a line">
            <textarea
              name="depends_on"
              rows={2}
              spellCheck={false}
              defaultValue={earlier?.depends_on.join('\n')}
            />
          </Field>
          <Field label="Allowed paths" hint="such as src/**">
            <textarea
              name="paths"
              rows={2}
              spellCheck={false}
              defaultValue={earlier?.scope.paths?.join('\n')}
            />
          </Field>
          <Field label="Not before">
            <input name="not_before" type="datetime-local" />
          </Field>
          <Field label="Deadline">
            <input name="deadline" type="datetime-local" />
          </Field>
          <Field label="Retries" hint="if it fails">
            <input
              name="retries"
              type="number"
              min={0}
              max={20}
              defaultValue={earlier?.retries || undefined}
            />
          </Field>
          <Field label="Token limit">
            <input name="tokens" type="number" min={1} defaultValue={earlier?.budget?.tokens} />
          </Field>
        </div>
      </details>
    </FormDialog>
  );
}
