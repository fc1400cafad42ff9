import type { ReactNode } from 'react';
import type { ArtifactReference } from '#protocol';
import { artifactUrl } from '#protocol/citations';
import { Folding } from '../../ui/text';
import { Citations, Value } from '../../ui/value';
import { ArtifactContent } from './artifact';

/** The artifact that holds a result which was too large for a message. */
export function storedResultIn(result: unknown): string | undefined {
  const sha256 = (result as { stored_result?: Partial<ArtifactReference> } | null)?.stored_result?.sha256;
  return typeof sha256 === 'string' && /^[0-9a-f]{64}$/.test(sha256) ? sha256 : undefined;
}

/** A task's result. A stored one is fetched into a box of fixed height, so that nothing moves when it comes. */
export function Result({ of }: { of: unknown }): ReactNode {
  const sha256 = storedResultIn(of);
  if (!sha256) return <Value of={of} />;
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
