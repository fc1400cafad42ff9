import { useMutation } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { useMe } from '../bus/session';
import { canSign, keyRequest, loadKey, readCredentials } from '../bus/signatures';
import { useStore } from '../external-store';
import { Dialog } from '../ui/dialog';
import { Field, type Fields, Form } from '../ui/forms';

export function KeyDialog(): ReactNode {
  const request = useStore(keyRequest);
  return request && <KeyForm settle={request.settle} />;
}

function KeyForm({ settle }: { settle: () => void }): ReactNode {
  const me = useMe();
  const load = useMutation({
    mutationFn: async (source: File | Fields) =>
      loadKey(
        source instanceof File ? await readCredentials(source, 'private_key') : (source('key') ?? ''),
        me,
      ),
    onSuccess: settle,
  });
  return (
    <Dialog title="Sign with your key" onClose={settle}>
      <p>
        <strong>{me.id}</strong> has a key, so the bus takes this only with its signature.{' '}
        {canSign
          ? 'The key stays in this tab’s memory until you reload or sign out. It is never sent or stored.'
          : 'A browser signs only on HTTPS or localhost, and this page is on neither.'}
      </p>
      {canSign && (
        <Form action={load} submit="Sign and continue">
          <Field label="Credentials file" hint={`${me.id}.creds.json`}>
            <input type="file" onChange={({ target: { files } }) => files?.[0] && load.mutate(files[0])} />
          </Field>
          <Field label="Or the private key" hint="base64">
            <input name="key" type="password" autoComplete="off" required />
          </Field>
        </Form>
      )}
      <p className="muted">
        In a terminal, <code>remit approvals</code>, <code>remit contract verify</code> and{' '}
        <code>remit task</code> sign with <code>--creds {me.id}.creds.json</code>.
      </p>
    </Dialog>
  );
}
