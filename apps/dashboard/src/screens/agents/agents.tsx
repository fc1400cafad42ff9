import { ArrowDown, Bot, Plus } from 'lucide-react';
import type { ReactNode } from 'react';
import type { AgentView, Params } from '#protocol';
import { useLive } from '../../bus/live';
import { useMe } from '../../bus/session';
import { PauseButton } from '../../shell/pauses';
import { changeAddress, useAddress, useOption } from '../../ui/address';
import { Filter, IdFilter } from '../../ui/filters';
import { plural, sum } from '../../ui/format';
import { Choice } from '../../ui/forms';
import { Party } from '../../ui/links';
import { Pager, usePages } from '../../ui/pager';
import { Empty, Loaded, Screen, Sparkline } from '../../ui/parts';
import { Text } from '../../ui/text';
import { Ago } from '../../ui/time';
import { Register } from './admin';
import { Comparison, MAX_COMPARED, useCompared } from './comparison';
import { AgentBadges, Score, Trust } from './indicators';
import { Plots } from './plots';
import { Pools } from './pools';
import { Spend } from './spend';

const PAGE = 25;
const VIEWS = { identities: 'Identities', pools: 'Pools', spend: 'Spend' };

type Sort = NonNullable<Params<'listAgents'>['sort']>;
const COLUMNS: Record<Sort, [label: string, className?: string]> = {
  id: ['Identity'],
  trust_level: ['Trust'],
  last_seen: ['Last seen', 'wide-only'],
  backlog: ['Backlog', 'number'],
  open_tasks: ['Open tasks', 'number wide-only'],
  reputation: ['Reputation', 'wide-only'],
};

function Headings(): ReactNode {
  const [sort, setSort] = useOption<Sort>('sort', COLUMNS);
  return Object.entries(COLUMNS).map(([name, [label, className]]) => (
    <th
      key={name}
      className={className}
      aria-sort={name !== sort ? undefined : name === 'id' ? 'ascending' : 'descending'}
    >
      <button className="sort" onClick={() => setSort(name as Sort)}>
        {label} {name === sort && <ArrowDown aria-hidden />}
      </button>
    </th>
  ));
}

function Table({ agents }: { agents: AgentView[] }): ReactNode {
  const ids = agents.map(({ id }) => id);
  const activity = useLive(
    'getActivity',
    { agents: ids },
    { topics: ['messages'], minIntervalMs: 10_000, keepPrevious: true },
  );
  const [compared, setCompared] = useCompared();
  const sentBy = new Map(activity.data?.series.map(({ agent, sent }) => [agent, sent]));
  return (
    <table className="card" data-fast-changing>
      <thead>
        <tr>
          <Headings />
          <th className="wide-only">Sent this hour</th>
        </tr>
      </thead>
      <tbody>
        {agents.map((agent) => {
          const sent = sentBy.get(agent.id);
          return (
            <tr key={agent.id}>
              <td className="main-cell">
                <span className="row">
                  <input
                    type="checkbox"
                    aria-label={`Compare ${agent.id}`}
                    title="Compare"
                    checked={compared.includes(agent.id)}
                    disabled={compared.length === MAX_COMPARED && !compared.includes(agent.id)}
                    onChange={({ target }) =>
                      setCompared(
                        target.checked ? [...compared, agent.id] : compared.filter((id) => id !== agent.id),
                      )
                    }
                  />
                  <Party id={agent.id} /> <AgentBadges agent={agent} />
                </span>
                <p className="muted one-line">
                  <Text>{agent.description}</Text>
                </p>
              </td>
              <td>
                <Trust level={agent.trust_level} />
              </td>
              <td className="wide-only muted">{agent.last_seen ? <Ago at={agent.last_seen} /> : 'never'}</td>
              <td className={agent.backlog ? 'number' : 'number muted'}>
                {agent.backlog.toLocaleString('en')}
              </td>
              <td className={`number wide-only ${agent.open_tasks ? '' : 'muted'}`}>{agent.open_tasks}</td>
              <td className="wide-only">
                <Score score={agent.reputation.score} />
              </td>
              <td className="wide-only">
                {sent && <Sparkline values={sent} label={plural(sum(sent), 'message')} />}
              </td>
            </tr>
          );
        })}
      </tbody>
    </table>
  );
}

function Identities(): ReactNode {
  const { search, team } = useAddress();
  const [sort] = useOption<Sort>('sort', COLUMNS);
  const pages = usePages();
  const query = useLive(
    'listAgents',
    { search, team, sort, limit: PAGE, after: pages.after },
    { topics: ['agents', 'messages', 'tasks'], minIntervalMs: 2500, keepPrevious: true },
  );
  return (
    <>
      <Plots />
      <div className="toolbar">
        <Filter name="search" label="Find an agent" />
        <IdFilter name="team" label="Team" />
        {team && <PauseButton team={team} />}
        {query.data && (
          <span className="muted">
            {query.data.total.toLocaleString('en')} found. Tick some to compare them below.
          </span>
        )}
      </div>
      <Loaded query={query}>
        {({ agents, next }) => (
          <>
            {agents.length > 0 ? (
              <Table agents={agents} />
            ) : (
              <Empty icon={Bot} title="No identity matches">
                Try a part of its id or description, or add it with <code>remit agent add</code>.
              </Empty>
            )}
            <Pager pages={pages} next={next} />
          </>
        )}
      </Loaded>
      <Comparison />
    </>
  );
}

export function Agents(): ReactNode {
  const isAdmin = useMe().role === 'admin';
  const { form } = useAddress();
  const [view, setView] = useOption<keyof typeof VIEWS>('view', VIEWS);
  return (
    <Screen
      title="Agents"
      lead="Everyone on the bus, how they are doing and what they cost."
      actions={
        <>
          <Choice label="View" options={VIEWS} value={view} onChange={setView} />
          {isAdmin && (
            <button className="primary" onClick={() => changeAddress({ form: 'register' })}>
              <Plus aria-hidden /> Register
            </button>
          )}
        </>
      }
    >
      {view === 'identities' && <Identities />}
      {view === 'pools' && <Pools />}
      {view === 'spend' && <Spend />}
      {isAdmin && form === 'register' && <Register onClose={() => changeAddress({ form: undefined })} />}
    </Screen>
  );
}
