import { Bot, Plus } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import type { AgentView } from '#protocol';
import { useLive } from '../../bus/live';
import { useMe } from '../../bus/session';
import { plural, sum } from '../../ui/format';
import { Filter, Pager, usePages } from '../../ui/forms';
import { Party, useAddress } from '../../ui/links';
import { Empty, Loaded, Screen, Sparkline } from '../../ui/parts';
import { Text } from '../../ui/text';
import { Ago } from '../../ui/time';
import { Register } from './admin';
import { Plots } from './plots';
import { AgentBadges, Score, Trust } from './indicators';

const PAGE = 25;

function Table({ agents }: { agents: AgentView[] }): ReactNode {
  const ids = agents.map(({ id }) => id);
  const activity = useLive(
    'getActivity',
    { agents: ids },
    { topics: ['messages'], minIntervalMs: 10_000, keepPrevious: true },
  );
  const sentBy = new Map(activity.data?.series.map(({ agent, sent }) => [agent, sent]));
  return (
    <table className="card">
      <thead>
        <tr>
          <th>Identity</th>
          <th>Trust</th>
          <th className="wide-only">Last seen</th>
          <th className="number">Backlog</th>
          <th className="number wide-only">Open tasks</th>
          <th className="wide-only">Reputation</th>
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

export function Agents(): ReactNode {
  const me = useMe();
  const [{ search }, change] = useAddress();
  const [registering, setRegistering] = useState(false);
  const pages = usePages(search);
  const query = useLive(
    'listAgents',
    { search, limit: PAGE, after: pages.after },
    { topics: ['agents', 'messages', 'tasks'], minIntervalMs: 2500, keepPrevious: true },
  );
  return (
    <Screen
      title="Agents"
      lead={
        me.role === 'admin'
          ? 'Everyone on the bus, and how they are doing.'
          : 'Everyone on the bus. An admin registers, disables and rotates here.'
      }
      actions={
        me.role === 'admin' && (
          <button className="primary" onClick={() => setRegistering(true)}>
            <Plus aria-hidden /> Register
          </button>
        )
      }
    >
      <Plots />
      <div className="toolbar">
        <Filter label="Find an agent" value={search} onChange={(search) => change({ search })} />
        {query.data && <span className="muted">{query.data.total.toLocaleString('en')} found</span>}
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
      {registering && <Register onClose={() => setRegistering(false)} />}
    </Screen>
  );
}
