import { type ReactNode, useState } from 'react';
import type { TaskView } from '#protocol';
import { useLive } from '../../bus/live';
import { isOverseer, useMe } from '../../bus/session';
import type { PanelProps } from '../../shell/shell';
import { Dialog } from '../../ui/dialog';
import { Choice, Pager, usePages } from '../../ui/forms';
import { Party, Route, TaskLink } from '../../ui/links';
import { Bullets, Facts, Loaded, Section } from '../../ui/parts';
import { Prose, Text, Value } from '../../ui/text';
import { Ago } from '../../ui/time';
import { ProofButton } from '../audit/proof';
import { Kind } from '../flows/flows';
import { CancelButton } from './cancel';
import { Contract } from './contract';
import { AssuranceMark, Status } from './status';
import { TreeCard } from './tree';

const VIEWS = { contract: 'Contract', messages: 'Messages', terms: 'Terms', tree: 'Sub-tasks' };
const MESSAGES_PAGE = 25;
const TREE_ROWS = 500;

function Messages({ id }: { id: string }): ReactNode {
  const pages = usePages();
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

function Task({ task }: { task: TaskView }): ReactNode {
  const me = useMe();
  const [view, setView] = useState<keyof typeof VIEWS>('contract');
  return (
    <>
      <div className="question">
        <Prose>{task.description}</Prose>
      </div>
      <Facts
        of={{
          Status: <Status status={task.status} />,
          Assurance: task.assurance && <AssuranceMark assurance={task.assurance} />,
          'Verified by': task.verified_by && <Party id={task.verified_by} />,
          Delegated: <Route from={task.from} to={task.to} />,
          Started: <Ago at={task.created_at} />,
          Due: task.deadline && (
            <span className={task.overdue ? 'late' : ''}>
              <Ago at={task.deadline} />
            </span>
          ),
          'Part of': task.parent_task_id && <TaskLink id={task.parent_task_id} />,
          Confidence: task.confidence,
        }}
      />
      {task.reason && (
        <Section title="Why it closed">
          <Prose>{task.reason}</Prose>
        </Section>
      )}
      {task.result !== null && (
        <Section title="Result">
          <Value of={task.result} />
        </Section>
      )}
      {task.dispute && (
        <Section title={`Disputed by ${task.dispute.by}`}>
          <Prose>{task.dispute.reason ?? ''}</Prose>
        </Section>
      )}
      {task.open_gaps.length > 0 && (
        <Section title="Left open">
          <Value of={task.open_gaps} />
        </Section>
      )}
      <div className="actions spread">
        <Choice label="View" options={VIEWS} value={view} onChange={setView} />
        {isOverseer(me) && <ProofButton of={{ task: task.id }}>Proof</ProofButton>}
        <CancelButton task={task} />
      </div>
      {view === 'contract' && <Contract id={task.contract_id} />}
      {view === 'messages' && <Messages id={task.id} />}
      {view === 'terms' && <Terms task={task} />}
      {view === 'tree' && <SubTasks id={task.id} />}
    </>
  );
}

export function TaskPanel({ id, onClose }: PanelProps): ReactNode {
  const query = useLive('getTask', { id }, { topics: ['tasks'], minIntervalMs: 1500 });
  return (
    <Dialog drawer title={<Text>{`Task ${id}`}</Text>} onClose={onClose}>
      <Loaded query={query}>{(task) => <Task task={task} />}</Loaded>
    </Dialog>
  );
}
