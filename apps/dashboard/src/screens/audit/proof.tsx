import { useMutation } from '@tanstack/react-query';
import { Download } from 'lucide-react';
import type { ReactNode } from 'react';
import type { Params } from '#protocol';
import { call } from '../../bus/client';
import { readsBodies, useMe } from '../../bus/session';
import { download } from '../../ui/download';
import { Problem } from '../../ui/parts';

type Subject = Pick<Params<'proveAudit'>, 'task' | 'contract' | 'approval' | 'index'>;

const MAX_CHARACTERS = 256 * 1024 * 1024;

async function downloadProof(subject: Subject, bodies: boolean): Promise<void> {
  const parts: string[] = [];
  let size = 0;
  let after: string | undefined;
  do {
    const page = await call('proveAudit', { ...subject, bodies, after });
    parts.push(page.text);
    size += page.text.length;
    if (size > MAX_CHARACTERS)
      throw new Error('This proof is too large for a browser. Use remit audit prove.');
    after = page.next ?? undefined;
  } while (after !== undefined);
  download(`remit-proof-${Object.entries(subject).flat().join('-')}.jsonl`, parts);
}

/** Saves a bundle that `remit audit verify` checks with no bus running. */
export function ProofButton({ of, children }: { of: Subject; children: ReactNode }): ReactNode {
  const me = useMe();
  const save = useMutation({ mutationFn: () => downloadProof(of, readsBodies(me)) });
  return (
    <>
      <button disabled={save.isPending} onClick={() => save.mutate()}>
        <Download aria-hidden /> {children}
      </button>
      <Problem error={save.error} />
    </>
  );
}
