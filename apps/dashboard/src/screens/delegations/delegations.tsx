import { ListTree, Plus } from 'lucide-react';
import type { ReactNode } from 'react';
import type { Params } from '#protocol';
import { useLive } from '../../bus/live';
import { useMe } from '../../bus/session';
import { PauseButton } from '../../shell/pauses';
import { changeAddress, type PageParam, useAddress } from '../../ui/address';
import { AgentFilter, Filter, SelectFilter } from '../../ui/filters';
import { Pager, usePages } from '../../ui/pager';
import { Empty, Loaded, Screen } from '../../ui/parts';
import { useSteadyList } from '../../ui/steady-list';
import { mayDelegate, StartTask } from './start';
import { ListedTree } from './tree';

type Status = NonNullable<Params<'listTrees'>['status']>;

const OPEN = { open: 'Open', pending: 'Pending', in_progress: 'In progress', waiting: 'Waiting' };
const CLOSED = {
  closed: 'Closed',
  completed: 'Completed',
  failed: 'Failed',
  rejected: 'Rejected',
  cancelled: 'Cancelled',
};

function Trees(props: { title: string; status: Status; page: PageParam; empty: ReactNode }): ReactNode {
  const { title, status } = props;
  const { to, search } = useAddress();
  const pages = usePages(props.page);
  const open = status in OPEN;
  const params = { status, to, search, limit: open ? 10 : 20, after: pages.after };
  const query = useLive('listTrees', params, {
    topics: open ? ['tasks', 'contracts'] : ['tasks'],
    minIntervalMs: open ? 1500 : 2500,
  });
  const { list } = useSteadyList(
    (query.data?.trees ?? []).map((tree) => ({
      key: tree.tasks[0]!.id,
      render: (gone) => <ListedTree tree={tree} gone={gone} />,
    })),
    JSON.stringify(params),
  );
  const none = (next: string | null): ReactNode => {
    if (next) return <p className="clear">None in this stretch. Next searches further back.</p>;
    const filtered = to ?? search ?? pages.after ?? (status !== 'open' && status !== 'closed');
    return filtered ? (
      <p className="clear">No {open ? 'open' : 'closed'} task matches these filters.</p>
    ) : (
      props.empty
    );
  };
  return (
    <section className="group" aria-label={title} data-fast-changing>
      <h2>{title}</h2>
      {list}
      <Loaded query={query}>
        {({ trees, next }) => (
          <>
            {trees.length === 0 && none(next)}
            <Pager pages={pages} next={next} />
          </>
        )}
      </Loaded>
    </section>
  );
}

export function Delegations(): ReactNode {
  const { status, form } = useAddress();
  const delegates = mayDelegate(useMe());
  return (
    <Screen
      title="Delegations"
      lead="Who is doing what for whom, and how far they have come."
      actions={
        <>
          <PauseButton />
          {delegates && (
            <button className="primary" onClick={() => changeAddress({ form: 'start' })}>
              <Plus aria-hidden /> Start a task
            </button>
          )}
        </>
      }
    >
      <div className="toolbar">
        <Filter name="search" label="Search tasks" />
        <AgentFilter name="to" label="Given to agent" />
        <SelectFilter name="status" label="Status" options={{ '': 'Any status', ...OPEN, ...CLOSED }} />
        <form action={(form) => changeAddress({ task: (form.get('task') as string).trim() || undefined })}>
          <input
            name="task"
            aria-label="Open a task by its id"
            placeholder="Open a task by its id"
            autoComplete="off"
          />
        </form>
      </div>
      {!(status && status in CLOSED) && (
        <Trees
          title="Open"
          status={status && status in OPEN ? (status as Status) : 'open'}
          page="page"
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
      )}
      {!(status && status in OPEN) && (
        <Trees
          title="Recently closed"
          status={status && status in CLOSED ? (status as Status) : 'closed'}
          page="closed_page"
          empty={<p className="clear">No task has closed yet.</p>}
        />
      )}
      {form === 'start' && <StartTask onClose={() => changeAddress({ form: undefined })} />}
    </Screen>
  );
}
