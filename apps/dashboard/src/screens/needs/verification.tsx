import { type ReactNode, useEffect, useState } from 'react';
import type { ContractSummary, ContractView } from '#protocol';
import { call } from '../../bus/client';
import { useAction, useLive } from '../../bus/live';
import { useMe } from '../../bus/session';
import { signedBy } from '../../bus/signing';
import { Open } from '../../ui/links';
import { Badge, Bullets, Loaded, Problem } from '../../ui/parts';
import { Prose } from '../../ui/text';
import { Card } from './card';
import { mayVerify } from './needs';

/**
 * The close of each contract that this page first offered for a verdict. The page updates itself, so the close on
 * screen may not be the one that was read. It is kept here because a new close replaces the form.
 */
const closesRead = new Map<string, number>();

export function Verdict({ contract: { contract_id, history } }: { contract: ContractView }): ReactNode {
  const me = useMe();
  const [close, setClose] = useState(closesRead.get(contract_id) ?? history.length);
  useEffect(() => void closesRead.set(contract_id, close), [contract_id, close]);
  const [text, setText] = useState('');
  const verify = useAction(
    async (result: 'pass' | 'fail') => {
      const evidence = text.trim();
      if (!evidence) throw new Error('A verdict needs your own evidence. Say what you checked and saw.');
      const judged = await call(
        'verifyContract',
        { contract_id, result, evidence, close },
        await signedBy(me),
      );
      closesRead.delete(contract_id);
      return judged;
    },
    (_contract, result) => (result === 'pass' ? 'Verified' : 'Sent back with your findings'),
  );
  const busy = verify.isPending || verify.isSuccess;
  if (close !== history.length) {
    return (
      <div className="reply">
        <p role="status">This work was handed in again after it was first shown. Read it again.</p>
        <button onClick={() => setClose(history.length)}>Judge the new version</button>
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
        <button className="primary" aria-disabled={busy} onClick={() => busy || verify.mutate('pass')}>
          Pass
        </button>
        <button className="danger" aria-disabled={busy} onClick={() => busy || verify.mutate('fail')}>
          Fail
        </button>
      </div>
      <Problem error={verify.error} />
    </>
  );
}

export function Verification({ summary }: { summary: ContractSummary }): ReactNode {
  const { contract_id, agent, task_id, last_activity_at } = summary;
  const me = useMe();
  // It cannot change while it waits. A new close is a new card, with a key of its own.
  const query = useLive('getContract', { contract_id }, { topics: [] });
  return (
    <Card
      tone="accent"
      badges={<Badge tone="accent">to verify</Badge>}
      from={agent}
      task={task_id}
      at={last_activity_at}
    >
      <Loaded query={query}>
        {(contract) => (
          <>
            <div className="question">
              <Prose>{contract.goal ?? contract.next_action}</Prose>
            </div>
            {contract.success_criteria.length > 0 && <Bullets items={contract.success_criteria} />}
            <p className="fine">
              <Open panel="contract" id={contract_id}>
                See the result and evidence
              </Open>
            </p>
            {mayVerify(me, contract) && <Verdict contract={contract} />}
          </>
        )}
      </Loaded>
    </Card>
  );
}
