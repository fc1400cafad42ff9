import type { ReactNode } from 'react';
import type { ArtifactReference } from '#protocol';
import { artifactUrl } from '#protocol/citations';
import { commitIn } from '#protocol/envelope';
import { isJsonObject } from '#protocol/json';
import { Folding } from '../../ui/text';
import { Citations, Value } from '../../ui/value';
import { ArtifactContent } from './artifact';

/** The artifact that holds a result which was too large for a message. */
function storedResultIn(result: unknown): string | undefined {
  const sha256 = (result as { stored_result?: Partial<ArtifactReference> } | null)?.stored_result?.sha256;
  return typeof sha256 === 'string' && /^[0-9a-f]{64}$/.test(sha256) ? sha256 : undefined;
}

type Committed = { output: string; commit: string };

const isCommitted = (result: unknown): result is Committed =>
  isJsonObject(result) && typeof result.output === 'string' && commitIn(result) !== undefined;

/** What `remit worker --repo` hands in: the agent's words first, and the rest folded. */
function CommittedResult({ output, ...rest }: Committed): ReactNode {
  return (
    <>
      {output && <Value of={output} />}
      <details>
        <summary>
          Commit <code>{rest.commit.slice(0, 12)}</code> and its details
        </summary>
        <Value of={rest} />
      </details>
    </>
  );
}

/** A task's result. A stored one is fetched into a box of fixed height, so that nothing moves when it comes. */
export function Result({ of }: { of: unknown }): ReactNode {
  const sha256 = storedResultIn(of);
  if (!sha256) return isCommitted(of) ? <CommittedResult {...of} /> : <Value of={of} />;
  return (
    <>
      <div className="stored-result" tabIndex={0} role="group" aria-label="Stored result">
        <Folding value>
          <ArtifactContent sha256={sha256} media_type="application/json" />
        </Folding>
      </div>
      <Citations text={artifactUrl(sha256)} />
    </>
  );
}
