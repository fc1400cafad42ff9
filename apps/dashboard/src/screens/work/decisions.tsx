import type { UseQueryResult } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import type { ContractView, TaskView } from '#protocol';
import { call } from '../../bus/client';
import { useAction, useLive } from '../../bus/live';
import { useMe } from '../../bus/session';
import { writeOnce } from '../../bus/writes';
import { DecisionButton } from '../../ui/decision-button';
import { useDraft } from '../../ui/drafts';
import { Badge, Problem, Section } from '../../ui/parts';
import { useSteadyList } from '../../ui/steady-list';
import { Prose } from '../../ui/text';
import { approvalItem } from '../needs/approval';
import { Card } from '../needs/card';
import { contractItems } from '../needs/contract-wait';
import { asksForVerdict, escalationItem } from '../needs/escalation';

export const useContract = (contract_id: string): UseQueryResult<ContractView> =>
  useLive('getContract', { contract_id }, { topics: ['contracts'], minIntervalMs: 1500 });

const awaitsScopeReview = ({ waiting_for }: TaskView): boolean => waiting_for.includes('scope_review');

function ScopeReview({ task, gone }: { task: TaskView; gone: boolean }): ReactNode {
  const { id } = task;
  const me = useMe();
  const parent = useLive(
    'getTask',
    { id: task.parent_task_id ?? id },
    { topics: [], enabled: me.id !== task.to },
  ).data;
  const latest = useLive('getTask', { id }, { topics: [], enabled: gone }).data;
  const [text, setText] = useDraft(`scope review ${id}`);
  const review = useAction(async (verdict: 'approve' | 'reject') => {
    await writeOnce<unknown>(
      () => call('reviewScope', { id, verdict, reason: text.trim() || undefined }),
      () =>
        call('getTask', { id }).then(
          (now) => !awaitsScopeReview(now) && (now.closed_at === null) === (verdict === 'approve'),
        ),
    );
    setText('');
    return `${me.id} ${verdict === 'approve' ? 'approved' : 'rejected'} it.`;
  });
  const mayReview =
    (me.role === 'human' || parent?.scope_reviewer === me.id) && ![task.from, task.to].includes(me.id);
  return (
    <Card
      tone="warn"
      badges={<Badge tone="warn">scope review</Badge>}
      from={task.from}
      task={task.parent_task_id}
      at={task.created_at}
      outcome={review.data ?? (gone && (latest?.reason ?? 'It was approved.'))}
      controls={
        mayReview &&
        parent && (
          <>
            <div className="reply">
              <DecisionButton
                className="primary"
                disabled={review.isPending}
                onDecide={() => review.mutate('approve')}
              >
                Approve
              </DecisionButton>
              <input
                aria-label="Your reason"
                placeholder="Why? (optional)"
                maxLength={2000}
                value={text}
                onChange={({ target }) => setText(target.value)}
              />
              <DecisionButton
                className="danger"
                disabled={review.isPending}
                onDecide={() => review.mutate('reject')}
              >
                Reject
              </DecisionButton>
            </div>
            <Problem error={review.error} />
          </>
        )
      }
    >
      <p className="question">Does this sub-task stay within the goal above it?</p>
      <div className="pair">
        <Section title="The goal">{parent && <Prose>{parent.description}</Prose>}</Section>
        <Section title="The sub-task">
          <Prose>{task.description}</Prose>
        </Section>
      </div>
    </Card>
  );
}

/** All that a piece of work waits for a person to decide, and the approvals that are still in force. */
export function Decisions({ contract, task }: { contract: ContractView; task?: TaskView }): ReactNode {
  const { contract_id, task_id, escalation_id } = contract;
  const approvals = useLive(
    'listApprovals',
    { contract_id, limit: 20 },
    { topics: ['approvals'], enabled: contract.approvals.length > 0 },
  );
  const open = useLive(
    'listEscalations',
    { status: 'open', task_id: task_id ?? undefined },
    { topics: ['escalations'], enabled: task_id !== null || escalation_id !== null },
  );
  const questions = (open.data?.escalations ?? []).filter(
    (each) =>
      (task_id !== null || each.id === escalation_id) &&
      !asksForVerdict(each) &&
      !(task && each.raised_by === 'bus' && each.reason === 'scope_review'),
  );
  return useSteadyList([
    ...(task && awaitsScopeReview(task)
      ? [{ key: 'scope review', render: (gone: boolean) => <ScopeReview task={task} gone={gone} /> }]
      : []),
    ...questions.map(escalationItem),
    ...contractItems(contract),
    ...(approvals.data?.approvals ?? []).filter(({ closed_at }) => closed_at === null).map(approvalItem),
  ]).list;
}
