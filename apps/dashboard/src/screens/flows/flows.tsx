import { MessagesSquare, Pause, Play, Waypoints } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import type { TrafficItem } from '#protocol';
import { useLive } from '../../bus/live';
import { isOverseer, useMe } from '../../bus/session';
import { changeAddress, useAddress } from '../../ui/address';
import { AgentFilter, Filter, SelectFilter } from '../../ui/filters';
import { plural, timeOfDay } from '../../ui/format';
import { Choice } from '../../ui/forms';
import { Open, Route } from '../../ui/links';
import { Badge, Empty, Loaded, Screen } from '../../ui/parts';
import { Text } from '../../ui/text';
import { Graph } from './graph';
import { Kind, KINDS } from './kind';
import { Pager, usePages } from '../../ui/pager';

const WINDOWS = { '5': '5 min', '15': '15 min', '60': '1 hour' };
const LINKS_DRAWN = 40;
const KIND_OPTIONS = {
  '': 'Every kind',
  ...Object.fromEntries(Object.entries(KINDS).map(([kind, [label]]) => [kind, label])),
};

function TrafficRow({ item }: { item: TrafficItem }): ReactNode {
  const { at, kind, from, to, recipients, ref, code, preview } = item;
  return (
    <li className="passage">
      <time dateTime={at}>{timeOfDay(at)}</time>
      <span className="passage-route">
        {from ? <Route from={from} to={to} /> : <span className="party other">unknown caller</span>}
        {recipients > 1 && <span className="muted">{plural(recipients, 'recipient')}</span>}
      </span>
      <Kind kind={kind} />
      {ref ? (
        <Open panel="message" id={ref} className="gist">
          <Text>{preview || 'Open the message'}</Text>
        </Open>
      ) : (
        <span className="gist refusal">
          <strong>{code}</strong> <Text>{preview ?? ''}</Text>
        </span>
      )}
    </li>
  );
}

export function Flows(): ReactNode {
  const me = useMe();
  const { of: agent, kind, about, minutes = '15' } = useAddress();
  const pages = usePages();
  // A pause holds one view. Changing a filter asks for another, and so ends it.
  const view = JSON.stringify([agent, kind, about, minutes, pages.after]);
  const [pausedView, setPausedView] = useState<string>();
  const paused = pausedView === view;
  if (pausedView !== undefined && !paused) setPausedView(undefined);

  const live = { enabled: !paused };
  const flows = useLive(
    'getFlows',
    { agent, minutes: Number(minutes), limit: LINKS_DRAWN },
    { ...live, topics: ['messages', 'dead_letters'], minIntervalMs: 2500 },
  );
  const trafficItems = useLive(
    'listPassages',
    { agent, kind, task_id: about, previews: true, after: pages.after },
    { ...live, topics: pages.after ? [] : ['messages'] },
  );

  return (
    <Screen
      title="Flows"
      lead={isOverseer(me) ? 'Who talks to whom, as it happens.' : 'Whom you talk to, as it happens.'}
      actions={
        <button
          className={paused ? 'primary' : ''}
          title="Only this view stops. The work goes on."
          onClick={() => setPausedView(paused ? undefined : view)}
        >
          {paused ? <Play aria-hidden /> : <Pause aria-hidden />} {paused ? 'Resume' : 'Pause'}
        </button>
      }
    >
      <div className="toolbar">
        <AgentFilter name="of" label="Agent" />
        <Filter name="about" label="Task id" />
        <SelectFilter name="kind" label="Kind" options={KIND_OPTIONS} />
      </div>
      <div className="flows">
        <section className="card" aria-labelledby="graph-title">
          <header className="card-head">
            <h2 id="graph-title">Traffic</h2>
            <Choice<string>
              label="Period"
              options={WINDOWS}
              value={minutes}
              onChange={(minutes) => changeAddress({ minutes })}
            />
          </header>
          <Loaded query={flows}>
            {(data) =>
              data.links.length + data.refused.length > 0 ? (
                <Graph
                  flows={data}
                  chosen={agent}
                  onChoose={(id) => changeAddress({ of: id === agent ? undefined : id })}
                />
              ) : (
                <Empty icon={Waypoints} title="No traffic in this period">
                  Choose a longer one, or watch agents at work with <code>npm start -- --demo</code>.
                </Empty>
              )
            }
          </Loaded>
        </section>
        <section className="card" aria-labelledby="messages-title">
          <header className="card-head">
            <h2 id="messages-title">Latest messages</h2>
            {paused && <Badge tone="warn">paused</Badge>}
          </header>
          <Loaded query={trafficItems}>
            {({ passages: trafficItems, next }) =>
              trafficItems.length > 0 ? (
                <>
                  <ol
                    className="passages"
                    tabIndex={0}
                    aria-label="Messages, newest first"
                    data-fast-changing
                  >
                    {trafficItems.map((item) => (
                      <TrafficRow key={`${item.position} ${item.code}`} item={item} />
                    ))}
                  </ol>
                  <Pager pages={pages} next={next} />
                </>
              ) : (
                <Empty icon={MessagesSquare} title="No recent message matches">
                  Send one with <code>remit send</code>. Older ones are in the audit log.
                </Empty>
              )
            }
          </Loaded>
        </section>
      </div>
    </Screen>
  );
}
