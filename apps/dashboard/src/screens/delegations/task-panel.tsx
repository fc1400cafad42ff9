import type { ReactNode } from 'react';
import type { TaskView } from '#protocol';
import { useLive } from '../../bus/live';
import { isOverseer, useMe } from '../../bus/session';
import type { PanelProps } from '../../shell/shell';
import { useOption } from '../../ui/address';
import { Dialog } from '../../ui/dialog';
import { Choice } from '../../ui/forms';
import { Open, Party, Route, TaskLink } from '../../ui/links';
import { Pager, usePages } from '../../ui/pager';
import { Bullets, Caution, Facts, Loaded, Section } from '../../ui/parts';
import { Prose, Text } from '../../ui/text';
import { Ago } from '../../ui/time';
import { RichText, Value } from '../../ui/value';
import { Kind } from '../flows/kind';
import { Decisions, useContract } from '../work/decisions';
import { Result } from '../work/result';
import { Review } from '../work/review';
import { LiveOutput } from './live-output';
import { AssuranceMark, costOf, describeWait, Status } from './status';
import { TaskActions } from './task-actions';
import { Timeline } from './timeline';
import { TreeCard } from './tree';

const AGENT_TABS = {
  contract: 'Contract',
  live: 'Live',
  messages: 'Messages',
  terms: 'Terms',
  tree: 'Sub-tasks',
};
const TABS = { ...AGENT_TABS, timeline: 'Timeline' };
const MESSAGES_PAGE = 25;
const TREE_ROWS = 500;

function Messages({ id }: { id: string }): ReactNode {
  const pages = usePages('tab_page');
  const query = useLive(
    'listTaskMessages',
    { id, limit: MESSAGES_PAGE, after: pages.after },
    { topics: ['messages'], minIntervalMs: 2000 },
  );
  return (
    <Loaded query={query}>
      {({ messages, next }) => (
        <>
          <ol className="timeline">
            {messages.map(({ ref, accepted_at, type, from, id: _id, ...content }) => (
              <li key={ref}>
                <p className="row">
                  <Party id={from} /> <Kind kind={type} /> <Ago at={accepted_at} />
                  <Open panel="message" id={ref} className="fine">
                    Details
                  </Open>
                </p>
                <Value of={content} />
              </li>
            ))}
          </ol>
          <Pager pages={pages} next={next} />
        </>
      )}
    </Loaded>
  );
}

function Terms({ task }: { task: TaskView }): ReactNode {
  const lists = {
    'Success criteria': task.success_criteria,
    Checks: task.checks,
    Repositories: task.scope.repositories,
    Paths: task.scope.paths,
    Actions: task.scope.actions,
  };
  return (
    <>
      <Facts
        of={{
          Repository: task.repository && <Text>{task.repository}</Text>,
          'Escalation path': task.escalation_path && <Text>{task.escalation_path}</Text>,
          Verifier: task.verifier && <Party id={task.verifier} />,
          'Scope reviewer': task.scope_reviewer && <Party id={task.scope_reviewer} />,
          Depth: task.depth,
          Turn: task.turn,
          Retries: task.retries > 0 && `${task.retries_left} of ${task.retries} left`,
          'Not before': task.not_before && <Ago at={task.not_before} />,
          'Depends on': task.depends_on.length > 0 && (
            <span className="row">
              {task.depends_on.map((id) => (
                <TaskLink key={id} id={id} />
              ))}
            </span>
          ),
        }}
      />
      {Object.entries(lists).map(
        ([title, items = []]) =>
          items.length > 0 && (
            <Section key={title} title={title}>
              <Bullets items={items} />
            </Section>
          ),
      )}
      {task.context !== null && (
        <Section title="Context">
          <Value of={task.context} />
        </Section>
      )}
    </>
  );
}

function SubTasks({ id }: { id: string }): ReactNode {
  const query = useLive(
    'getTree',
    { id, rows: TREE_ROWS },
    { topics: ['tasks', 'contracts'], minIntervalMs: 2500 },
  );
  return (
    <Loaded query={query}>
      {(tree) =>
        tree.size > 1 ? <TreeCard tree={tree} /> : <p className="clear">Nothing was delegated under it.</p>
      }
    </Loaded>
  );
}

function Outcome({ task: { reason, dispute, result, open_gaps } }: { task: TaskView }): ReactNode {
  return (
    <>
      {dispute && (
        <Caution>
          <Text>{`${dispute.by} disputed this result: ${dispute.reason ?? ''}`}</Text>
        </Caution>
      )}
      {reason && (
        <Section title="Why it closed">
          <Prose>{reason}</Prose>
        </Section>
      )}
      {result !== null && (
        <Section title="Result">
          <Result of={result} />
        </Section>
      )}
      {open_gaps.length > 0 && (
        <Section title="Left open">
          <Value of={open_gaps} />
        </Section>
      )}
    </>
  );
}

function Task({ task }: { task: TaskView }): ReactNode {
  const tabs = isOverseer(useMe()) ? TABS : AGENT_TABS;
  const [tab, setTab] = useOption<keyof typeof TABS>('tab', tabs);
  const contract = useContract(task.contract_id);
  return (
    <>
      <div className="question">
        <RichText>{task.description}</RichText>
      </div>
      {/* Above all that changes, so that nothing pushes its buttons. */}
      {contract.data && <Decisions contract={contract.data} task={task} />}
      <Facts
        of={{
          Waits: [...new Set(task.waiting_for.map(describeWait))].join(', '),
          Assurance: task.assurance && <AssuranceMark assurance={task.assurance} />,
          'Verified by': task.verified_by && <Party id={task.verified_by} />,
          Delegated: <Route from={task.from} to={task.to} />,
          Priority: task.priority !== 'medium' && task.priority,
          Cost: costOf(task),
          Started: <Ago at={task.created_at} />,
          Due: task.deadline && (
            <span className={task.overdue ? 'late' : ''}>
              <Ago at={task.deadline} />
            </span>
          ),
          'Part of': task.parent_task_id && <TaskLink id={task.parent_task_id} />,
          'Retry of': task.retry_of && <TaskLink id={task.retry_of} />,
          Confidence: task.confidence,
        }}
      />
      <Outcome task={task} />
      <div className="actions spread">
        <Choice label="View" options={tabs} value={tab} onChange={setTab} />
        <TaskActions task={task} />
      </div>
      {tab === 'contract' && (
        <Loaded query={contract}>
          {(data) => <Review contract={data} result={task.result ?? undefined} />}
        </Loaded>
      )}
      {tab === 'live' && <LiveOutput task={task} />}
      {tab === 'messages' && <Messages id={task.id} />}
      {tab === 'terms' && <Terms task={task} />}
      {tab === 'tree' && <SubTasks id={task.id} />}
      {tab === 'timeline' && <Timeline id={task.id} />}
    </>
  );
}

export function TaskPanel({ id, onClose }: PanelProps): ReactNode {
  const query = useLive('getTask', { id }, { topics: ['tasks'], minIntervalMs: 1500 });
  return (
    <Dialog
      drawer
      title={<Text>{`Task ${id}`}</Text>}
      badges={query.data && <Status status={query.data.status} />}
      onClose={onClose}
    >
      <Loaded query={query}>{(task) => <Task task={task} />}</Loaded>
    </Dialog>
  );
}
