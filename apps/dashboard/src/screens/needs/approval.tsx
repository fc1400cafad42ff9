import { Check } from 'lucide-react';
import type { ReactNode } from 'react';
import type { ApprovalStatus, ApprovalView } from '#protocol';
import { call } from '../../bus/client';
import { useAction, useLive } from '../../bus/live';
import { useMe } from '../../bus/session';
import { signedBy } from '../../bus/signatures';
import { writeOnce } from '../../bus/writes';
import { DecisionButton } from '../../ui/decision-button';
import { useDraft } from '../../ui/drafts';
import { plural } from '../../ui/format';
import { Open } from '../../ui/links';
import { Badge, Caution, Problem, type Tone } from '../../ui/parts';
import type { SteadyItem } from '../../ui/steady-list';
import { Command, hasUnusualCharacters, Prose, Text } from '../../ui/text';
import { Ago } from '../../ui/time';
import { Citations } from '../../ui/value';
import { Card, NO_LONGER_WAITING } from './card';

const TONES: Record<ApprovalStatus, Tone> = {
  pending: 'warn',
  approved: 'accent',
  executed: 'good',
  rejected: 'bad',
  revoked: 'bad',
  frozen: 'bad',
  expired: 'plain',
  cancelled: 'plain',
};

function Step({ step }: { step: ApprovalView['steps'][number] }): ReactNode {
  if (step.exit_code === null) return <Badge tone="accent">reserved</Badge>;
  return <Badge tone={step.exit_code === 0 ? 'good' : 'bad'}>exit {step.exit_code}</Badge>;
}

function Decision({
  approval: { approval_id, fingerprint, status, commands },
}: {
  approval: ApprovalView;
}): ReactNode {
  const me = useMe();
  const [text, setText] = useDraft(`approval ${approval_id}`);
  const decide = useAction(async (operation: 'signApproval' | 'rejectApproval' | 'revokeApproval') => {
    const approves = operation === 'signApproval';
    const options = approves ? await signedBy(me) : {};
    const reason = approves ? undefined : text.trim() || undefined;
    await writeOnce<unknown>(
      () => call(operation, { approval_id, fingerprint, reason }, options),
      () =>
        call('getApproval', { approval_id }).then(
          (now) => (approves ? now.approved_by : now.ended_by) === me.id,
        ),
    );
    setText('');
  });
  const busy = decide.isPending || decide.isSuccess;
  const pending = status === 'pending';
  return (
    <>
      <div className="reply">
        {pending && (
          <DecisionButton className="primary" disabled={busy} onDecide={() => decide.mutate('signApproval')}>
            <Check aria-hidden /> Approve {plural(commands.length, 'command')}
          </DecisionButton>
        )}
        <input
          aria-label="Reason for refusing"
          placeholder="Why not? (optional)"
          maxLength={2000}
          value={text}
          onChange={({ target }) => setText(target.value)}
        />
        <DecisionButton
          className="danger"
          disabled={busy}
          onDecide={() => decide.mutate(pending ? 'rejectApproval' : 'revokeApproval')}
        >
          {pending ? 'Reject' : 'Revoke'}
        </DecisionButton>
      </div>
      <Problem error={decide.error} />
    </>
  );
}

function outcomeOf({ status, approved_by, ended_by, reason, commands }: ApprovalView): string | undefined {
  const what = plural(commands.length, 'command');
  if (status === 'pending') return undefined;
  if (ended_by) return `${ended_by} ${status} ${what}${reason ? `: ${reason}` : ''}`;
  if (!approved_by)
    return `The request ${status === 'expired' ? 'expired' : 'was withdrawn'} before anyone decided.`;
  return `${approved_by} approved ${what}${status === 'approved' ? '' : `, now ${status}`}`;
}

export function Approval({ approval, gone = false }: { approval: ApprovalView; gone?: boolean }): ReactNode {
  const { approval_id, status, agent, commands, steps, fingerprint, commit, expires_at, contract_id } =
    approval;
  const me = useMe();
  const latest = useLive('getApproval', { approval_id }, { topics: [], enabled: gone }).data;
  const live = status === 'pending' || status === 'approved';
  return (
    <Card
      tone={TONES[status]}
      badges={<Badge tone={TONES[status]}>{status === 'pending' ? 'asks to run' : status}</Badge>}
      from={agent}
      task={approval.task_id}
      at={approval.created_at}
      outcome={gone ? ((latest && outcomeOf(latest)) ?? NO_LONGER_WAITING) : !live && outcomeOf(approval)}
      controls={me.role === 'human' && me.id !== agent && <Decision key={status} approval={approval} />}
    >
      <div className="question">
        <Prose>{approval.rationale}</Prose>
      </div>
      <Citations text={approval.rationale} />
      <ol className="commands">
        {commands.map((command, i) => (
          <li key={i}>
            <Command>{command}</Command>
            {steps[i] && <Step step={steps[i]} />}
          </li>
        ))}
      </ol>
      {approval.earlier_rejections?.map(({ approval_id, by, reason }) => (
        <Caution key={approval_id}>
          <Text>{`${by} rejected these commands before${reason ? `: ${reason}` : '.'}`}</Text>
        </Caution>
      ))}
      {commands.some(hasUnusualCharacters) && (
        <Caution>The marked characters are invisible or not plain ASCII. Read them with care.</Caution>
      )}
      <p className="row fine">
        <span title={fingerprint}>
          Fingerprint <code>{fingerprint.slice(0, 16)}</code>
        </span>
        {commit && (
          <span>
            only at commit <code>{commit}</code>
          </span>
        )}
        {live && expires_at && (
          <span>
            expires <Ago at={expires_at} />
          </span>
        )}
        {status === 'approved' && <span>approved by {approval.approved_by}</span>}
        <Open panel="contract" id={contract_id}>
          See the evidence
        </Open>
      </p>
    </Card>
  );
}

export const approvalItem = (approval: ApprovalView): SteadyItem => ({
  key: `approval ${approval.approval_id}`,
  render: (gone) => <Approval approval={approval} gone={gone} />,
});
