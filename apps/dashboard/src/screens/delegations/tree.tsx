import { CornerDownRight } from 'lucide-react';
import { type CSSProperties, type ReactNode, useRef } from 'react';
import type { Tree } from '#protocol';
import { useLive } from '../../bus/live';
import { useMe } from '../../bus/session';
import { plural } from '../../ui/format';
import { Open, Party, Route } from '../../ui/links';
import { Badge } from '../../ui/parts';
import { useSteadyRows } from '../../ui/steady-rows';
import { Text } from '../../ui/text';
import { URGENCY_TONES } from '../needs/escalation';
import { costOf, Deadline, Progress, Status } from './status';
import { CancelButton } from './task-actions';

export function TreeCard({
  tree: { tasks, size, open, waiting, failed, truncated },
}: {
  tree: Tree;
}): ReactNode {
  const me = useMe();
  const ref = useRef<HTMLOListElement>(null);
  const rows = useSteadyRows(ref, tasks, ({ note }, latest) => ({ ...latest, note }));
  const places = new Map<string | null, { level: number; mine: boolean }>();
  return (
    <ol ref={ref} className="card tree">
      {rows.map((task) => {
        const above = places.get(task.parent_task_id);
        const level = above ? above.level + 1 : 0;
        places.set(task.id, { level, mine: task.from === me.id || above?.mine === true });
        return (
          <li
            key={task.id}
            className={above ? 'branch' : 'branch top'}
            style={{ '--level': level } as CSSProperties}
          >
            <div className="branch-name">
              {above && <CornerDownRight aria-hidden />}
              <Open panel="task" id={task.id} className="title one-line">
                <Text>{task.description}</Text>
              </Open>
              {above ? <Party id={task.to} /> : <Route from={task.from} to={task.to} />}
              {!above && !task.closed_at && task.priority !== 'medium' && (
                <Badge tone={URGENCY_TONES[task.priority]}>{task.priority}</Badge>
              )}
              {task.turn > 1 && <Badge>turn {task.turn}</Badge>}
            </div>
            <div className="branch-state">
              <span>
                <Status status={task.status} />
              </span>
              <span className="progress">
                <Progress task={task} />
              </span>
              <span className="number">{costOf(task)}</span>
              <span className="when">
                <Deadline task={task} />
              </span>
            </div>
            <CancelButton task={task} delegatorAbove={above?.mine} compact />
            {task.note && (
              <p className={`note two-lines ${task.status}`}>
                <Text>{task.note}</Text>
              </p>
            )}
          </li>
        );
      })}
      {size > tasks.length && (
        <li className="more">
          <Open panel="task" id={tasks[0]!.id} tab="tree">
            {truncated && 'Over '}
            {plural(size, 'task')} in all, {open.toLocaleString('en')} of them open
            {waiting > 0 && `, ${waiting.toLocaleString('en')} waiting`}
            {failed > 0 && `, ${failed.toLocaleString('en')} failed`}
          </Open>
        </li>
      )}
    </ol>
  );
}

/** A tree in a list. Once it has left the list it is read by itself, so that it still shows the truth. */
export function ListedTree({ tree, gone }: { tree: Tree; gone: boolean }): ReactNode {
  const { data } = useLive(
    'getTree',
    { id: tree.tasks[0]!.id },
    { topics: tree.open > 0 ? ['tasks'] : [], minIntervalMs: 10_000, enabled: gone },
  );
  return <TreeCard tree={(gone && data) || tree} />;
}
