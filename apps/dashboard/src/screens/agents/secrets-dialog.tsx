import { Download } from 'lucide-react';
import { type ReactNode, useEffect, useState } from 'react';
import { onSessionChange } from '../../bus/session';
import { ExternalStore, useStore } from '../../external-store';
import { CopyButton } from '../../ui/copy-button';
import { DecisionButton } from '../../ui/decision-button';
import { Dialog } from '../../ui/dialog';
import { download } from '../../ui/download';
import { Field } from '../../ui/forms';
import { Caution } from '../../ui/parts';

interface Secrets {
  id: string;
  token: string;
  private_key?: string;
  /** It has a key that this page never saw. */
  keyKept?: boolean;
}

/** The only copy of a new token and key. It is outside the screens, so that no change of address drops it. */
export const newSecrets = new ExternalStore<Secrets | undefined>(undefined);
const forget = (): void => newSecrets.set(undefined);
onSessionChange(forget);

function ShownOnce({ secrets: { keyKept, ...secrets } }: { secrets: Secrets }): ReactNode {
  const [saved, setSaved] = useState(false);
  const [leaving, setLeaving] = useState(false);
  useEffect(() => {
    if (saved) return;
    const warn = (event: Event): void => event.preventDefault();
    addEventListener('beforeunload', warn);
    return () => removeEventListener('beforeunload', warn);
  }, [saved]);
  const save = (): void => {
    download(`${secrets.id}.creds.json`, [
      `${JSON.stringify({ ...secrets, url: location.origin }, null, 2)}\n`,
    ]);
    setSaved(true);
  };
  return (
    <Dialog title={`Credentials of ${secrets.id}`} onClose={() => (saved ? forget() : setLeaving(true))}>
      <p>
        This is the only time that the token of <strong>{secrets.id}</strong> is shown.{' '}
        {secrets.private_key &&
          'Its private key was made in this browser and is only in the file, so download it now.'}
        {keyKept && 'Its key is unchanged: put this token in the credentials file that it already has.'}
      </p>
      <div className="with-button">
        <Field label="Token">
          <input className="id" readOnly value={secrets.token} onFocus={({ target }) => target.select()} />
        </Field>
        <CopyButton text={() => secrets.token} onCopied={() => secrets.private_key ?? setSaved(true)} />
      </div>
      {!keyKept && (
        <button className="primary" onClick={save}>
          <Download aria-hidden /> Download credentials
        </button>
      )}
      {leaving && !saved && (
        <>
          <Caution>You have not saved these credentials, and there is no other copy.</Caution>
          <DecisionButton className="danger" onDecide={forget}>
            Close without saving
          </DecisionButton>
        </>
      )}
    </Dialog>
  );
}

export function SecretsDialog(): ReactNode {
  const secrets = useStore(newSecrets);
  return secrets && <ShownOnce key={secrets.token} secrets={secrets} />;
}
