import { CircleCheck, X } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link } from 'wouter';
import type { Role } from '#protocol';
import { useMe } from '../../bus/session';
import { Pager, type Pages, usePages } from '../../ui/forms';
import { useAddress } from '../../ui/links';
import { Empty, Problem, Screen } from '../../ui/parts';
import { Text } from '../../ui/text';
import { Approval } from './approval';
import { Escalation } from './escalation';
import {
  type Queue,
  useApprovals,
  useDeadLetters,
  useEscalations,
  useOverdue,
  useVerifications,
} from './needs';
import { DeadLetter, Overdue } from './failure-cards';
import { Verification } from './verification';

/** Each reads its contract, so a long queue is shown from its front. */
const VERIFICATIONS_SHOWN = 20;

const LEADS: Record<Role, string> = {
  human: 'What the team is waiting for, the most urgent first.',
  admin: 'What the team is waiting for. Answering and approving take a human identity.',
  auditor: 'What the team is waiting for. An auditor only reads.',
  agent: 'What you are waiting for, and what went wrong around you.',
};

type Paged<Item> = Queue<Item> & { pages: Pages };

function usePaged<Item>(
  useQueue: (after?: string, path?: string) => Queue<Item>,
  path?: string,
): Paged<Item> {
  const pages = usePages(path);
  return { ...useQueue(pages.after, path), pages };
}

const isClear = ({ items, next, pages, error }: Paged<unknown>): boolean =>
  items.length === 0 && !next && !pages.after && !error;

const anchorOf = (title: string): string => title.toLowerCase().replace(' ', '-');

/** Links to each queue, so that a long one does not hide those below it. */
function QueueLinks({ queues }: { queues: Record<string, Queue<unknown>> }): ReactNode {
  return (
    <p className="jumps">
      {Object.entries(queues).map(
        ([title, { items, count }]) =>
          items.length > 0 && (
            <a key={title} href={`#${anchorOf(title)}`}>
              {title} <strong>{count}</strong>
            </a>
          ),
      )}
    </p>
  );
}

interface GroupProps<Item> {
  title: string;
  queue: Paged<Item>;
  /** What to say when it is empty. Without it, an empty group is left out. */
  clear?: string;
  children: (item: Item, index: number) => ReactNode;
}

function Group<Item>({ title, queue, clear, children }: GroupProps<Item>): ReactNode {
  const id = anchorOf(title);
  if (isClear(queue) && !(clear && queue.loaded)) return null;
  return (
    <section className="group" aria-labelledby={id}>
      <h2 id={id}>{title}</h2>
      <Problem error={queue.error} />
      {isClear(queue) && <p className="clear">{clear}</p>}
      {queue.items.map(children)}
      <Pager pages={queue.pages} next={queue.next} />
    </section>
  );
}

export function NeedsYou(): ReactNode {
  const me = useMe();
  const [{ path }, change] = useAddress();
  const escalations = usePaged(useEscalations, path);
  const approvals = usePaged(useApprovals);
  const verifications = usePaged(useVerifications);
  const overdue = usePaged(useOverdue);
  const deadLetters = usePaged(useDeadLetters);
  const decided = [escalations, approvals, verifications].every((queue) => queue.loaded && isClear(queue));

  return (
    <Screen
      title="Needs you"
      lead={LEADS[me.role]}
      actions={
        path && (
          <button onClick={() => change({ path: undefined })}>
            Escalation path <Text>{path}</Text> <X role="img" aria-hidden={false} aria-label="Show all" />
          </button>
        )
      }
    >
      <QueueLinks
        queues={{
          Escalations: escalations,
          Approvals: approvals,
          Verifications: verifications,
          'Overdue tasks': overdue,
          'Dead letters': deadLetters,
        }}
      />
      <div className="needs" data-steady>
        <div className="stack">
          {decided && (
            <div className="card">
              <Empty icon={CircleCheck} title="Nothing to decide">
                Questions, commands to approve and work to verify appear here as they come. Meanwhile,{' '}
                <Link href="/delegations">see the work in hand</Link>.
              </Empty>
            </div>
          )}
          <Group title="Escalations" queue={escalations}>
            {(escalation) => <Escalation key={escalation.id} escalation={escalation} />}
          </Group>
          <Group title="Approvals" queue={approvals}>
            {(approval) => <Approval key={approval.approval_id} approval={approval} />}
          </Group>
          <Group title="Verifications" queue={verifications}>
            {(summary, i) =>
              i < VERIFICATIONS_SHOWN && (
                <Verification key={`${summary.contract_id} ${summary.last_activity_at}`} summary={summary} />
              )
            }
          </Group>
        </div>
        <div className="stack">
          <Group title="Overdue tasks" queue={overdue} clear="No task is past its deadline.">
            {(task) => <Overdue key={task.id} task={task} />}
          </Group>
          <Group title="Dead letters" queue={deadLetters} clear="No message has used up its attempts.">
            {(deadLetter) => (
              <DeadLetter key={`${deadLetter.ref} ${deadLetter.to}`} deadLetter={deadLetter} />
            )}
          </Group>
        </div>
      </div>
    </Screen>
  );
}
