import type { ReactNode } from 'react';
import type { Span } from '#protocol';
import { useLive } from '../../bus/live';
import { duration, fullTime, sum } from '../../ui/format';
import { Open } from '../../ui/links';
import { Loaded } from '../../ui/parts';
import { Text } from '../../ui/text';

const STATES: Record<Span['state'], string> = {
  queued: 'waiting for a worker',
  working: 'working',
  delegated: 'waiting for sub-tasks',
  asking: 'waiting for an answer or approval',
  verifying: 'waiting for a verdict',
  held: 'paused or held back',
};

const lengthOf = ({ from, until }: Span): number => Date.parse(until) - Date.parse(from);

/** Where the time of a task and those below it went. */
export function Timeline({ id }: { id: string }): ReactNode {
  const query = useLive('getTimeline', { id }, { topics: ['tasks', 'contracts'], minIntervalMs: 5000 });
  return (
    <Loaded query={query}>
      {({ tasks, truncated }) => {
        const spans = tasks.flatMap((task) => task.spans);
        if (spans.length === 0) return <p className="clear">It has taken no time yet.</p>;
        const start = Math.min(...spans.map(({ from }) => Date.parse(from)));
        const total = Math.max(...spans.map(({ until }) => Date.parse(until))) - start;
        const share = (ms: number): string => `${(100 * ms) / total}%`;
        return (
          <div className="section">
            <ul className="chips" aria-label="Time by state, summed over the tasks">
              {Object.entries(STATES).map(([state, label]) => {
                const ms = sum(spans.filter((span) => span.state === state).map(lengthOf));
                return (
                  ms > 0 && (
                    <li key={state}>
                      <i className={`swatch ${state}`} /> {label} <strong>{duration(ms)}</strong>
                    </li>
                  )
                );
              })}
            </ul>
            <ol className="card gantt">
              {tasks.map(({ id, description, to, level, spans }) => (
                <li key={id}>
                  <p className="one-line" style={{ paddingLeft: `${level}em` }}>
                    <Open panel="task" id={id} className="title">
                      <Text>{description}</Text>
                    </Open>{' '}
                    <span className="muted">{to}</span>
                  </p>
                  <div className="track">
                    {spans.map((span) => (
                      <i
                        key={span.from}
                        role="img"
                        className={span.state}
                        title={`${STATES[span.state]} for ${duration(lengthOf(span))}, from ${fullTime(span.from)}`}
                        style={{ left: share(Date.parse(span.from) - start), width: share(lengthOf(span)) }}
                      />
                    ))}
                  </div>
                  <span className="number muted">{duration(sum(spans.map(lengthOf)))}</span>
                </li>
              ))}
            </ol>
            <p className="fine">
              {duration(total)} in all, from {fullTime(new Date(start).toISOString())}.{' '}
              {truncated &&
                'Some tasks or their later records are left out. Open a sub-task for its own timeline.'}
            </p>
          </div>
        );
      }}
    </Loaded>
  );
}
