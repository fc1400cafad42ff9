import { ArrowDownUp, CircleCheck, X } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { Link } from 'wouter';
import type { Role } from '#protocol';
import { useMe } from '../../bus/session';
import { changeAddress, useAddress, useOption } from '../../ui/address';
import { Choice } from '../../ui/forms';
import { Pager, usePages } from '../../ui/pager';
import { Empty, Problem, Screen } from '../../ui/parts';
import { useSteadyList } from '../../ui/steady-list';
import { Text } from '../../ui/text';
import {
  type Queue,
  useApprovals,
  useDeadLetters,
  useEscalations,
  useOverdue,
  useVerifications,
} from './queues';

const LEADS: Record<Role, string> = {
  human: 'What the team is waiting for, the most urgent first.',
  admin: 'What the team is waiting for. Answering and approving take a human identity.',
  auditor: 'What the team is waiting for. An auditor only reads.',
  agent: 'What you are waiting for, and what went wrong around you.',
};

const TITLES = {
  all: 'All',
  escalations: 'Escalations',
  approvals: 'Approvals',
  verifications: 'Verifications',
  overdue: 'Overdue',
  dead_letters: 'Dead letters',
};
type View = keyof typeof TITLES;
type QueueName = Exclude<View, 'all'>;

export function NeedsYou(): ReactNode {
  const me = useMe();
  const { path } = useAddress();
  const [view, setView] = useOption<View>('queue', TITLES);
  const pages = usePages();
  const after = (name: QueueName): string | undefined => (name === view ? pages.after : undefined);
  const queues: Record<QueueName, Queue> = {
    escalations: useEscalations(after('escalations'), path),
    approvals: useApprovals(after('approvals')),
    verifications: useVerifications(after('verifications')),
    overdue: useOverdue(after('overdue')),
    dead_letters: useDeadLetters(after('dead_letters')),
  };
  const names = Object.keys(queues) as QueueName[];
  const shown = view === 'all' ? names : [view];

  // The queues first appear together, or they would stand in the order in which they were read.
  const listing = JSON.stringify([view, path, pages.after]);
  const [loadedListing, setLoadedListing] = useState<string>();
  if (loadedListing !== listing && shown.every((name) => queues[name].loaded)) setLoadedListing(listing);
  const loaded = loadedListing === listing;
  const items = loaded ? shown.flatMap((name) => queues[name].items) : [];
  const { list, tidy } = useSteadyList(items, listing);
  const error = shown.map((name) => queues[name].error).find(Boolean);
  const longer = shown.filter((name) => queues[name].next);

  const tabs = names.map((name): [View, ReactNode] => [
    name,
    <>
      {TITLES[name]} <span className="tally">{queues[name].count}</span>
    </>,
  ]);
  return (
    <Screen
      title="Needs you"
      lead={LEADS[me.role]}
      actions={
        <button
          className="quiet"
          disabled={!tidy}
          title="Clear what is decided, and sort the rest"
          onClick={tidy}
        >
          <ArrowDownUp aria-hidden /> Tidy up
        </button>
      }
    >
      <div className="toolbar">
        <Choice<View>
          label="Queue"
          options={{ all: TITLES.all, ...Object.fromEntries(tabs) }}
          value={view}
          onChange={setView}
        />
        {path && (
          <button onClick={() => changeAddress({ path: undefined })}>
            Escalation path <Text>{path}</Text> <X role="img" aria-hidden={false} aria-label="Show all" />
          </button>
        )}
      </div>
      <h2 className="visually-hidden">{TITLES[view]}</h2>
      {list}
      <Problem error={error} />
      {!loaded && <div className="skeleton" aria-busy />}
      {loaded && !error && items.length === 0 && longer.length === 0 && (
        <div className="card">
          <Empty
            icon={CircleCheck}
            title={view === 'all' && !path ? 'Nothing to decide' : 'Nothing waits here'}
          >
            Questions, commands to approve and work to verify appear here as they come. Meanwhile,{' '}
            <Link href="/delegations">see the work in hand</Link>.
          </Empty>
        </div>
      )}
      {view !== 'all' && <Pager pages={pages} next={queues[view].next} />}
      {view === 'all' && longer.length > 0 && (
        <div className="pager">
          {longer.map((name) => (
            <button key={name} onClick={() => changeAddress({ queue: name, page: queues[name].next! })}>
              More {TITLES[name].toLowerCase()}
            </button>
          ))}
        </div>
      )}
    </Screen>
  );
}
