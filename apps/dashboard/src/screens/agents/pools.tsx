import { Server } from 'lucide-react';
import type { ReactNode } from 'react';
import type { Pool } from '#protocol';
import { useLive } from '../../bus/live';
import { Party } from '../../ui/links';
import { Pager, usePages } from '../../ui/pager';
import { Empty, Loaded } from '../../ui/parts';
import { Text } from '../../ui/text';

const PAGE = 25;
const INSTANCES_NAMED = 6;
const SLOTS_DRAWN = 32;

function PoolRow({
  pool: { agent, instances, size, running, free_slots, queued },
}: {
  pool: Pool;
}): ReactNode {
  const slots = Math.min(running + (free_slots ?? 0), SLOTS_DRAWN);
  const busy = Math.ceil((slots * running) / (running + (free_slots ?? 0)));
  const names = instances.slice(0, INSTANCES_NAMED).map(({ name }) => name);
  return (
    <tr>
      <td className="main-cell">
        <Party id={agent} />
        <p className="muted one-line">
          <Text>
            {size === 0 ? 'No instance is connected' : names.join(', ') + (size > names.length ? ', …' : '')}
          </Text>
        </p>
      </td>
      <td className="wide-only">
        <span className="slots" aria-hidden>
          {Array.from({ length: slots }, (_, i) => (
            <i key={i} className={i < busy ? 'on' : ''} />
          ))}
        </span>
      </td>
      <td className="number wide-only">{size}</td>
      <td className="number">{running}</td>
      <td className="number">{free_slots ?? <span title="Its instances state no capacity.">–</span>}</td>
      <td className={queued > 0 && !free_slots ? 'number late' : 'number'}>{queued}</td>
    </tr>
  );
}

export function Pools(): ReactNode {
  const pages = usePages();
  // An instance's capacity is not in the log, so no topic tells of it.
  const query = useLive('listPools', { limit: PAGE, after: pages.after }, { topics: [], everyMs: 3000 });
  return (
    <Loaded query={query}>
      {({ pools, next }) =>
        pools.length === 0 && !pages.after ? (
          <Empty icon={Server} title="No worker is connected">
            Start one with <code>remit worker</code>. Copies that share an identity form a pool.
          </Empty>
        ) : (
          <>
            <table className="card">
              <thead>
                <tr>
                  <th>Pool</th>
                  <th className="wide-only">Slots</th>
                  <th className="number wide-only">Instances</th>
                  <th className="number" title="Open tasks that it has taken, waiting ones too">
                    Taken
                  </th>
                  <th className="number">Free</th>
                  <th className="number">Queued</th>
                </tr>
              </thead>
              <tbody>
                {pools.map((pool) => (
                  <PoolRow key={pool.agent} pool={pool} />
                ))}
              </tbody>
            </table>
            <Pager pages={pages} next={next} />
          </>
        )
      }
    </Loaded>
  );
}
