import { Check, TriangleAlert } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import type { ApprovalStatus, ApprovalView } from '#protocol';
import { call } from '../../bus/client';
import { useAction } from '../../bus/live';
import { useMe } from '../../bus/session';
import { signedBy } from '../../bus/signing';
import { plural } from '../../ui/format';
import { Open } from '../../ui/links';
import { Badge, Problem, type Tone } from '../../ui/parts';
import { Command, hasUnusualCharacters, Prose, Text } from '../../ui/text';
import { Ago } from '../../ui/time';
import { Card } from './card';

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
  const [text, setText] = useState('');
  const decide = useAction(
    async (operation: 'signApproval' | 'rejectApproval' | 'revokeApproval') =>
      operation === 'signApproval'
        ? call(operation, { approval_id, fingerprint }, await signedBy(me))
        : call(operation, { approval_id, fingerprint, reason: text.trim() || undefined }),
    (result) => `${plural(commands.length, 'command')} ${result.status}`,
  );
  const busy = decide.isPending || decide.isSuccess;
  const pending = status === 'pending';
  return (
    <>
      <div className="reply">
        {pending && (
          <button
            className="primary"
            aria-disabled={busy}
            onClick={() => busy || decide.mutate('signApproval')}
          >
            <Check aria-hidden /> Approve {plural(commands.length, 'command')}
          </button>
        )}
        <input
          aria-label="Reason for refusing"
          placeholder="Why not? (optional)"
          maxLength={2000}
          value={text}
          onChange={({ target }) => setText(target.value)}
        />
        <button
          className="danger"
          aria-disabled={busy}
          onClick={() => busy || decide.mutate(pending ? 'rejectApproval' : 'revokeApproval')}
        >
          {pending ? 'Reject' : 'Revoke'}
        </button>
      </div>
      <Problem error={decide.error} />
    </>
  );
}

export function Approval({ approval }: { approval: ApprovalView }): ReactNode {
  const { status, agent, commands, steps, fingerprint, commit, expires_at, contract_id } = approval;
  const me = useMe();
  const live = status === 'pending' || status === 'approved';
  const decider = approval.ended_by ?? approval.approved_by;
  const badge = <Badge tone={TONES[status]}>{status === 'pending' ? 'asks to run' : status}</Badge>;
  return (
    <Card tone={TONES[status]} badges={badge} from={agent} task={approval.task_id} at={approval.created_at}>
      <div className="question">
        <Prose>{approval.rationale}</Prose>
      </div>
      <ol className="commands">
        {commands.map((command, i) => (
          <li key={i}>
            <Command>{command}</Command>
            {steps[i] && <Step step={steps[i]} />}
          </li>
        ))}
      </ol>
      {approval.earlier_rejections?.map(({ approval_id, by, reason }) => (
        <p key={approval_id} className="caution">
          <TriangleAlert aria-hidden />{' '}
          <Text>{`${by} rejected these commands before${reason ? `: ${reason}` : '.'}`}</Text>
        </p>
      ))}
      {commands.some(hasUnusualCharacters) && (
        <p className="caution">
          <TriangleAlert aria-hidden /> The marked characters are invisible or not plain ASCII. Read them with
          care.
        </p>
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
        {decider && <span>decided by {decider}</span>}
        <Open panel="contract" id={contract_id}>
          See the evidence
        </Open>
      </p>
      {approval.reason && <Prose>{approval.reason}</Prose>}
      {live && me.role === 'human' && me.id !== agent && <Decision key={status} approval={approval} />}
    </Card>
  );
}
