import { ListTree, Plus } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { useLive } from '../../bus/live';
import { useMe } from '../../bus/session';
import { AgentFilter } from '../../ui/agent-options';
import { Pager, usePages } from '../../ui/forms';
import { useAddress } from '../../ui/links';
import { Empty, Loaded, Screen } from '../../ui/parts';
import { StartTask } from './start';
import { TreeCard } from './tree';

/** The lowest trust that may delegate. */
const DELEGATING_TRUST = 2;

function Trees(props: {
  title: string;
  status: 'open' | 'closed';
  to?: string;
  empty: ReactNode;
}): ReactNode {
  const { title, status, to } = props;
  const pages = usePages(to);
  const open = status === 'open';
  const query = useLive(
    'listTrees',
    { status, to, limit: open ? 10 : 5, after: pages.after },
    {
      topics: open ? ['tasks', 'contracts'] : ['tasks'],
      minIntervalMs: open ? 1500 : 2500,
      keepPrevious: true,
    },
  );
  return (
    <section className="group" aria-label={title} data-steady>
      <h2>{title}</h2>
      <Loaded query={query}>
        {({ trees, next }) => (
          <>
            {trees.length === 0 && !next && props.empty}
            {trees.map((tree) => (
              <TreeCard key={tree.tasks[0]!.id} tree={tree} />
            ))}
            <Pager pages={pages} next={next} />
          </>
        )}
      </Loaded>
    </section>
  );
}

export function Delegations(): ReactNode {
  const me = useMe();
  const [{ to }, change] = useAddress();
  const [starting, setStarting] = useState(false);
  const delegates = me.role === 'human' || (me.role !== 'auditor' && me.trust_level >= DELEGATING_TRUST);
  return (
    <Screen
      title="Delegations"
      lead="Who is doing what for whom, and how far they have come."
      actions={
        delegates && (
          <button className="primary" onClick={() => setStarting(true)}>
            <Plus aria-hidden /> Start a task
          </button>
        )
      }
    >
      <div className="toolbar">
        <AgentFilter label="Given to agent" value={to} onChange={(to) => change({ to })} />
        <form action={(form) => change({ task: (form.get('task') as string).trim() || undefined })}>
          <input
            name="task"
            aria-label="Open a task by its id"
            placeholder="Open a task by its id"
            autoComplete="off"
          />
        </form>
      </div>
      <Trees
        title="Open"
        status="open"
        to={to}
        empty={
          <div className="card">
            <Empty icon={ListTree} title="No open tasks">
              {delegates
                ? 'Start one, and watch it branch out here.'
                : 'They appear here as soon as someone delegates.'}
            </Empty>
          </div>
        }
      />
      <Trees
        title="Recently closed"
        status="closed"
        to={to}
        empty={<p className="clear">No task has closed yet.</p>}
      />
      {starting && <StartTask onClose={() => setStarting(false)} />}
    </Screen>
  );
}
