import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { useLive } from '../../bus/live';
import { isOverseer, useMe } from '../../bus/session';
import { PauseButton } from '../../shell/pauses';
import type { PanelProps } from '../../shell/shell';
import { Dialog } from '../../ui/dialog';
import { dollars, duration, words } from '../../ui/format';
import { TaskLink } from '../../ui/links';
import { Pager, usePages } from '../../ui/pager';
import { Facts, Loaded, Section } from '../../ui/parts';
import { Prose, Text } from '../../ui/text';
import { Ago } from '../../ui/time';
import { AdminActions } from './admin';
import { Plots } from './plots';
import { AgentBadges, Score, Trust } from './indicators';

function Ledger({ id }: { id: string }): ReactNode {
  const pages = usePages('tab_page');
  const query = useLive(
    'getReputation',
    { id, limit: 10, after: pages.after },
    { topics: ['tasks'], minIntervalMs: 5000 },
  );
  return (
    <Loaded query={query}>
      {({ ledger, next }) =>
        ledger.length === 0 ? (
          <p className="muted">Nothing yet. Each task that it closes, misses or has verified counts here.</p>
        ) : (
          <>
            <ol className="timeline">
              {ledger.map(({ at, entry, task_id }, i) => (
                <li key={i}>
                  <p className="row">
                    <strong>{words(entry)}</strong> {task_id && <TaskLink id={task_id} />} <Ago at={at} />
                  </p>
                </li>
              ))}
            </ol>
            <Pager pages={pages} next={next} />
          </>
        )
      }
    </Loaded>
  );
}

export function AgentPanel({ id, onClose }: PanelProps): ReactNode {
  const me = useMe();
  const query = useLive('getAgent', { id }, { topics: ['agents', 'messages', 'tasks'], minIntervalMs: 2500 });
  return (
    <Dialog
      drawer
      title={<Text>{id}</Text>}
      badges={query.data && <AgentBadges agent={query.data} />}
      onClose={onClose}
    >
      <Loaded query={query}>
        {({ agent, reputation }) => (
          <>
            {agent.description && <Prose>{agent.description}</Prose>}
            <Facts
              of={{
                Trust: <Trust level={agent.trust_level} />,
                'Last seen': agent.last_seen ? <Ago at={agent.last_seen} /> : 'never',
                Backlog: agent.backlog,
                'Open tasks': agent.open_tasks,
                Reputation: <Score score={reputation.score} />,
                Completed: reputation.completed,
                Failed: reputation.failed,
                'Picks up in':
                  reputation.average_pickup_ms !== null && duration(reputation.average_pickup_ms),
                'Daily budget': agent.daily_usd && dollars(agent.daily_usd),
                'Logs in as': agent.login && <Text>{`${agent.login.subject} at ${agent.login.issuer}`}</Text>,
                'Token expires': agent.expires_at && <Ago at={agent.expires_at} />,
                'Accepts work from': agent.accepts_from && (agent.accepts_from.join(', ') || 'no one'),
                Capabilities: agent.capabilities.length > 0 && <Text>{agent.capabilities.join(', ')}</Text>,
                Channels: agent.channels.length > 0 && <Text>{agent.channels.join(', ')}</Text>,
              }}
            />
            {!agent.revoked && (
              <div className="actions">
                <PauseButton agent={id} />
                {me.role === 'admin' && <AdminActions agent={agent} />}
              </div>
            )}
            <p className="actions">
              <Link href={`/delegations?to=${id}`}>Its tasks</Link>
              <Link href={`/flows?of=${id}`}>Its messages</Link>
              {isOverseer(me) && <Link href={`/audit?of=${id}`}>Its audit trail</Link>}
            </p>
            <Section title="The last hour">
              <Plots agent={id} />
            </Section>
            <Section title="Behind its reputation">
              <Ledger id={id} />
            </Section>
          </>
        )}
      </Loaded>
    </Dialog>
  );
}
