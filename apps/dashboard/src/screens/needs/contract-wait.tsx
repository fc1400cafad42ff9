import { type ReactNode, useState } from 'react';
import type { AgentView, Close, ContractSummary, ContractView } from '#protocol';
import { call } from '../../bus/client';
import { useAction, useLive } from '../../bus/live';
import { useMe } from '../../bus/session';
import { signedBy } from '../../bus/signatures';
import { writeOnce } from '../../bus/writes';
import { DecisionButton } from '../../ui/decision-button';
import { useDraft } from '../../ui/drafts';
import { Open } from '../../ui/links';
import { Badge, Bullets, Caution, Problem, Section } from '../../ui/parts';
import type { SteadyItem } from '../../ui/steady-list';
import { Prose } from '../../ui/text';
import { BareValue, RichText } from '../../ui/value';
import { CheckResults } from '../work/checks';
import { Result } from '../work/result';
import { Answer } from './answer';
import { Card, NO_LONGER_WAITING } from './card';

/** The cards of a contract that waits for a verdict or an answer. Each stands for one hand-in, its `close`. */

interface WaitProps {
  contract: ContractView;
  gone: boolean;
}

/** Whether it falls to this identity, and not to a named verifier, to give the verdict. */
export function mayVerify(
  me: AgentView,
  { agent, verifier, delegator, escalation_id }: ContractSummary,
): boolean {
  if (agent === me.id || me.role === 'auditor') return false;
  // The humans are asked when the named verifier cannot act.
  return verifier === null || escalation_id !== null
    ? me.role === 'human' || delegator === me.id
    : verifier === me.id;
}

const readOutcome = async (contract_id: string, close: number): Promise<Close['outcome']> =>
  (await call('getContract', { contract_id })).history[close - 1]?.outcome;

function useOutcome({ contract: { contract_id, history }, gone }: WaitProps): string | false {
  const latest = useLive(
    'getContract',
    { contract_id },
    { topics: ['contracts'], minIntervalMs: 5000, enabled: gone },
  ).data;
  if (!gone) return false;
  const { cause, by, answer } = latest?.history[history.length - 1]?.outcome ?? {};
  if (cause === 'verification.passed') return `${by} passed it.`;
  if (cause === 'verification.failed') return `${by} failed it.`;
  if (cause === 'answered') return `${by} answered: ${answer}`;
  if (latest && latest.history.length > history.length) return `${latest.agent} has handed in a new version.`;
  return latest?.task_status ? `Its task is ${latest.task_status}.` : NO_LONGER_WAITING;
}

/** The hand-in of each contract that this page first offered for a verdict, and so the one that was likely read. */
const closesRead = new Map<string, number>();

function Verdict({ contract: { contract_id, history } }: { contract: ContractView }): ReactNode {
  const me = useMe();
  const close = history.length;
  const [read, setRead] = useState(
    () => closesRead.get(contract_id) ?? closesRead.set(contract_id, close).get(contract_id),
  );
  const [text, setText] = useDraft(`verdict ${contract_id}`);
  const verify = useAction(async (result: 'pass' | 'fail') => {
    const evidence = text.trim();
    if (!evidence) throw new Error('A verdict needs your own evidence. Say what you checked and saw.');
    const options = await signedBy(me);
    await writeOnce<unknown>(
      () => call('verifyContract', { contract_id, result, evidence, close }, options),
      () =>
        readOutcome(contract_id, close).then(
          (now) => now?.by === me.id && now.cause === `verification.${result}ed`,
        ),
    );
    closesRead.delete(contract_id);
    setText('');
  });
  const busy = verify.isPending || verify.isSuccess;
  if (read !== close) {
    return (
      <div className="actions">
        <p role="status">This work was handed in again after it was first shown. Read it again.</p>
        <button onClick={() => setRead(closesRead.set(contract_id, close).get(contract_id))}>
          Judge the new version
        </button>
      </div>
    );
  }
  return (
    <>
      <div className="reply">
        <textarea
          rows={1}
          aria-label="What you checked and saw"
          placeholder="What did you check, and see?"
          value={text}
          onChange={({ target }) => setText(target.value)}
        />
        <DecisionButton className="primary" disabled={busy} onDecide={() => verify.mutate('pass')}>
          Pass
        </DecisionButton>
        <DecisionButton className="danger" disabled={busy} onDecide={() => verify.mutate('fail')}>
          Fail
        </DecisionButton>
      </div>
      <Problem error={verify.error} />
    </>
  );
}

function Verification(props: WaitProps): ReactNode {
  const { contract } = props;
  const { contract_id, agent, task_id, verifier, success_criteria, result, envelope } = contract;
  const me = useMe();
  const gaps = envelope.evidence_report.open_gaps;
  return (
    <Card
      tone="accent"
      badges={<Badge tone="accent">to verify</Badge>}
      from={agent}
      task={task_id}
      at={contract.last_activity_at}
      outcome={useOutcome(props)}
      controls={mayVerify(me, contract) && <Verdict contract={contract} />}
    >
      <div className="question">
        <RichText>{contract.goal ?? contract.next_action}</RichText>
      </div>
      {verifier && contract.escalation_id && (
        <Caution>
          Its verifier, {verifier}, is silent, disabled or revoked, so the verdict falls to a human.
        </Caution>
      )}
      <Section title="Success criteria">
        {success_criteria.length > 0 ? (
          <Bullets items={success_criteria} />
        ) : (
          <p className="muted">The task names none.</p>
        )}
      </Section>
      <Section title="Result">
        {result === undefined || result === null ? (
          <BareValue of={envelope.user_facing_summary ?? 'It handed in no result.'} />
        ) : (
          <Result of={result} />
        )}
      </Section>
      <CheckResults contract={contract} />
      {gaps.length > 0 && (
        <Section title="Left open">
          <BareValue of={gaps} />
        </Section>
      )}
      <p className="fine to-panel">
        <Open panel="contract" id={contract_id}>
          Review the changes and evidence
        </Open>
      </p>
    </Card>
  );
}

function Question(props: WaitProps): ReactNode {
  const { contract_id, agent, task_id, state, envelope, history, last_activity_at } = props.contract;
  const me = useMe();
  const asked = state === 'NEEDS_INPUT' ? envelope.input_request : undefined;
  const close = history.length;
  const send = (answer: string): Promise<unknown> =>
    writeOnce<unknown>(
      () => call('answerContract', { contract_id, answer, close }),
      () => readOutcome(contract_id, close).then((now) => now?.by === me.id && now.answer === answer),
    );
  return (
    <Card
      tone="warn"
      badges={<Badge tone="warn">{state === 'BLOCKED' ? 'blocked' : 'needs an answer'}</Badge>}
      from={agent}
      task={task_id}
      at={last_activity_at}
      outcome={useOutcome(props)}
      controls={
        (me.role === 'human' || props.contract.delegator === me.id) && (
          <Answer draft={`${contract_id} ${close}`} options={asked?.options ?? []} send={send} />
        )
      }
    >
      <div className="question">
        <Prose>{asked?.question ?? envelope.agent_status.next_action}</Prose>
      </div>
    </Card>
  );
}

/** None for a contract that does not wait, or whose question the humans' queue or an approval has. */
export function contractItems(contract: ContractView): SteadyItem[] {
  const { contract_id, status, state, history, escalation_id } = contract;
  const asks = (state === 'NEEDS_INPUT' || state === 'BLOCKED') && escalation_id === null;
  const View = state === 'NEEDS_VERIFICATION' ? Verification : asks && Question;
  if (status !== 'waiting' || !View) return [];
  return [
    {
      key: `contract ${contract_id} ${history.length}`,
      render: (gone) => <View contract={contract} gone={gone} />,
    },
  ];
}
