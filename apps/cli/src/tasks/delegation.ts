import { randomUUID } from 'node:crypto';
import type { MessageOf, Urgency } from '#protocol';
import { readValue } from '../input';
import type { Session } from '../session';
import { line } from '../terminal';
import { sentView } from '../views';
import { waitForTask } from '../waits';

export type Delegation = MessageOf<'task_delegation'>;

/** What `delegate` and `retry` both take. */
export interface StartFlags {
  id?: string;
  after?: string[];
  wait?: boolean;
  timeout?: number;
}

interface DelegateFlags extends StartFlags {
  context?: string;
  criterion?: string[];
  check?: string[];
  verifier?: string;
  parent?: string;
  root?: boolean;
  repository?: string;
  path?: string[];
  action?: string[];
  deadline?: string;
  escalationPath?: string;
  scopeReviewer?: string;
  priority?: Urgency;
  notBefore?: string;
  retries?: number;
  budgetUsd?: number;
  budgetTokens?: number;
}

/** `changes` are told as the bus's warnings are. */
export async function start(
  session: Session,
  delegation: Pick<Delegation, 'to' | 'task' | 'context'>,
  { wait, timeout }: StartFlags,
  changes: string[] = [],
): Promise<void> {
  const { id } = delegation.task;
  const sent = await session.call('send', { type: 'task_delegation', ...delegation });
  if (changes.length > 0) sent.warnings = [...changes, ...(sent.warnings ?? [])];
  const said = sentView(sent, `Delegated task ${line(id)} to ${line(sent.to ?? delegation.to)}`);
  if (!wait) return session.show({ ...sent, task_id: id }, () => said);
  for (const each of said.split('\n')) session.hint(each);
  await waitForTask(session, id, timeout);
}

export async function delegate(
  session: Session,
  to: string,
  description: string,
  flags: DelegateFlags,
): Promise<void> {
  const { id = randomUUID(), path: paths, action: actions, budgetUsd: usd, budgetTokens: tokens } = flags;
  const task = {
    id,
    description,
    parent_task_id: flags.root ? null : flags.parent,
    success_criteria: flags.criterion,
    checks: flags.check,
    verifier: flags.verifier,
    repository: flags.repository,
    scope: (paths ?? actions) && { paths, actions },
    deadline: flags.deadline,
    escalation_path: flags.escalationPath,
    scope_reviewer: flags.scopeReviewer,
    priority: flags.priority,
    not_before: flags.notBefore,
    depends_on: flags.after,
    retries: flags.retries,
    budget: (usd ?? tokens) === undefined ? undefined : { usd, tokens },
  };
  const context = flags.context === undefined ? undefined : await readValue(flags.context);
  await start(session, { to, task, context }, flags);
}
