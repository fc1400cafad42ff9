import { useQueries } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import type { AgentView, Output } from '#protocol';
import { liveQuery, useLive } from '../../bus/live';
import { changeAddress, useAddress } from '../../ui/address';
import { dollars, duration, listOf } from '../../ui/format';
import { Party } from '../../ui/links';
import { Problem } from '../../ui/parts';
import { Score, Trust } from './indicators';

export const MAX_COMPARED = 6;

/** The ids that are chosen for comparison, and a way to change them. */
export function useCompared(): [string[], (ids: string[]) => void] {
  return [
    listOf(useAddress().compare).slice(0, MAX_COMPARED),
    (ids) => changeAddress({ compare: ids.join() || undefined }),
  ];
}

type Figures = AgentView & Output<'getAgentMetrics'> & { usd?: number };

const ROWS: Record<string, (agent: Figures) => ReactNode> = {
  Reputation: ({ reputation }) => <Score score={reputation.score} />,
  Trust: ({ trust_level }) => <Trust level={trust_level} />,
  Completed: ({ reputation }) => reputation.completed,
  'Failed or rejected': ({ reputation }) => reputation.failed + reputation.rejected,
  'Verdicts passed': ({ reputation: { verification_passed: passed, verification_failed: failed } }) =>
    `${passed} of ${passed + failed}`,
  'Overdue or cut': ({ reputation }) => reputation.overdue + reputation.cut,
  'Picks up in': ({ reputation: { average_pickup_ms: ms } }) => (ms === null ? '–' : duration(ms)),
  'Responds in': ({ average_response_ms: ms }) => (ms ? duration(ms) : '–'),
  'Open tasks': ({ open_tasks }) => open_tasks,
  'Spent in 30 days': ({ usd }) => (usd === undefined ? '–' : dollars(usd)),
};

export function Comparison(): ReactNode {
  const [ids, setIds] = useCompared();
  const freshness = { topics: ['tasks' as const], minIntervalMs: 10_000 };
  const agents = useQueries({ queries: ids.map((id) => liveQuery('getAgent', { id }, freshness)) });
  const metrics = useQueries({ queries: ids.map((id) => liveQuery('getAgentMetrics', { id }, freshness)) });
  const usage = useLive('getUsage', { by: 'agent' }, { ...freshness, enabled: ids.length > 0 });
  const figures = ids.map((id, i): Figures | undefined => {
    const [agent, counts] = [agents[i]?.data, metrics[i]?.data];
    return (
      agent && counts && { ...agent, ...counts, usd: usage.data?.rows.find((row) => row.agent === id)?.usd }
    );
  });
  if (ids.length === 0) return null;
  return (
    <section className="group" aria-label="Comparison">
      <div className="actions spread">
        <h2>Comparison</h2>
        <button onClick={() => setIds([])}>Clear</button>
      </div>
      <Problem error={agents.find(({ error }) => error)?.error} />
      <div className="scrolls" tabIndex={0} role="group" aria-label="Compared agents">
        <table className="card dense">
          <thead>
            <tr>
              <th>Agent</th>
              {ids.map((id) => (
                <th key={id}>
                  <Party id={id} />
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {Object.entries(ROWS).map(([name, show]) => (
              <tr key={name}>
                <td className="muted">{name}</td>
                {figures.map((agent, i) => (
                  <td key={ids[i]}>{agent && show(agent)}</td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
    </section>
  );
}
