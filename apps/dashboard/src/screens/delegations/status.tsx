import {
  Ban,
  CircleCheck,
  CircleDashed,
  CircleDot,
  CirclePause,
  CircleX,
  type LucideIcon,
  ShieldCheck,
} from 'lucide-react';
import type { ReactNode } from 'react';
import type { Assurance, Branch, TaskStatus, TaskSummary } from '#protocol';
import { WORK_PHASES } from '#protocol/envelope';
import { cost, dollars, plural, short, words } from '../../ui/format';
import { Badge, type Tone } from '../../ui/parts';
import { Ago } from '../../ui/time';

const STATUSES: Record<TaskStatus, [LucideIcon, Tone]> = {
  pending: [CircleDashed, 'plain'],
  in_progress: [CircleDot, 'accent'],
  waiting: [CirclePause, 'warn'],
  completed: [CircleCheck, 'good'],
  failed: [CircleX, 'bad'],
  rejected: [CircleX, 'bad'],
  cancelled: [Ban, 'plain'],
};

const WAITS: Record<string, string> = {
  scope_review: 'needs a scope review',
  BLOCKED: 'needs a way forward',
  APPROVAL_REQUEST: 'needs approval',
  NEEDS_VERIFICATION: 'needs verification',
  dependency: 'waits for another task',
  not_before: 'waits for its start time',
  retry: 'will be tried again',
  pause: 'is paused',
  budget: 'is over its budget',
  dead_letter: 'was not delivered',
};

/** An entry of `waiting_for` in words. Any that is not listed is an approval's id, an escalation's, or a worker's question. */
export const describeWait = (wait: string): string =>
  WAITS[wait.split(':')[0]!] ?? (wait.startsWith('P-') ? 'needs approval' : 'needs an answer');

/** What was spent, and out of how much. */
export function costOf({ usage, budget }: TaskSummary): string | undefined {
  if (budget?.usd) return `${dollars(usage.usd)} of ${dollars(budget.usd)}`;
  return budget?.tokens ? `${short(usage.tokens)} of ${short(budget.tokens)} tokens` : cost(usage);
}

export function Status({ status }: { status: TaskStatus }): ReactNode {
  const [Icon, tone] = STATUSES[status];
  return (
    <Badge tone={tone}>
      <Icon aria-hidden /> {words(status)}
    </Badge>
  );
}

export function AssuranceMark({ assurance }: { assurance: Assurance }): ReactNode {
  return (
    <span className={`assurance ${assurance}`}>
      {assurance === 'verified' && <ShieldCheck aria-hidden />} {assurance.replace('_', '-')}
    </span>
  );
}

export function Deadline({ task: { deadline, overdue, closed_at } }: { task: TaskSummary }): ReactNode {
  if (closed_at) return <Ago at={closed_at} />;
  return (
    deadline && (
      <span className={overdue ? 'late' : ''}>
        due <Ago at={deadline} />
      </span>
    )
  );
}

/** How the work stands, in a few words: "investigating, 4 files, 20 s ago". */
export function Progress({ task }: { task: Branch }): ReactNode {
  const { work, assurance, waiting_for, open_children, status } = task;
  if (assurance) return <AssuranceMark assurance={assurance} />;
  if (task.closed_at) return null;
  if (waiting_for[0]) return describeWait(waiting_for[0]);
  if (work?.cut_reason) return <span className="late">turn cut: it fell silent</span>;
  if (!work?.phase)
    return open_children > 0
      ? `awaits ${plural(open_children, 'sub-task')}`
      : status === 'pending' && 'not picked up yet';
  const reached = WORK_PHASES.indexOf(work.phase);
  return (
    <>
      <span className="phases">
        {WORK_PHASES.map((phase, i) => (
          <i key={phase} className={i <= reached ? 'on' : ''} />
        ))}
      </span>
      <span className="one-line">
        <strong>{work.phase}</strong>
        {work.counts.files_checked > 0 && `, ${plural(work.counts.files_checked, 'file')}`},{' '}
        <Ago at={work.last_activity_at} />
      </span>
    </>
  );
}
