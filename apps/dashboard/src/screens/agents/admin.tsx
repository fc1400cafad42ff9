import { Download } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import type { AgentView, Role } from '#protocol';
import { call } from '../../bus/client';
import { useAction } from '../../bus/live';
import { useMe } from '../../bus/session';
import { canSign, generateKeys } from '../../bus/signing';
import { Dialog } from '../../ui/dialog';
import { download } from '../../ui/download';
import { Field, type Fields, Form } from '../../ui/forms';
import { Problem } from '../../ui/parts';
import { TRUST_LEVELS } from './indicators';

const ROLES: Record<Role, string> = {
  agent: 'does the work',
  human: 'answers, approves and delegates',
  auditor: 'reads everything',
  admin: 'manages identities',
};

interface Secrets {
  id: string;
  token: string;
  private_key?: string;
}

function ShownOnce({ secrets, keyKept }: { secrets: Secrets; keyKept?: boolean }): ReactNode {
  const file = `${JSON.stringify({ ...secrets, url: location.origin }, null, 2)}\n`;
  return (
    <>
      <p>
        This is the only time that the token of <strong>{secrets.id}</strong> is shown.{' '}
        {secrets.private_key &&
          'Its private key was made in this browser and is only in the file, so download it now.'}
        {keyKept && 'Its key is unchanged: put this token in the credentials file that it already has.'}
      </p>
      <Field label="Token">
        <input className="id" readOnly value={secrets.token} onFocus={({ target }) => target.select()} />
      </Field>
      {!keyKept && (
        <button className="primary" onClick={() => download(`${secrets.id}.creds.json`, [file])}>
          <Download aria-hidden /> Download credentials
        </button>
      )}
    </>
  );
}

export function Register({ onClose }: { onClose: () => void }): ReactNode {
  const register = useAction(async (field: Fields): Promise<Secrets> => {
    const keys = field('signs') ? await generateKeys() : undefined;
    const { agent, token } = await call('registerAgent', {
      id: field('id') ?? '',
      role: field('role') as Role,
      trust_level: Number(field('trust')),
      description: field('description'),
      capabilities: field('capabilities')
        ?.split(/\s*,\s*/)
        .filter(Boolean),
      public_key: keys?.public_key,
    });
    return { id: agent.id, token, private_key: keys?.private_key };
  });
  return (
    <Dialog title="Register an identity" onClose={onClose}>
      {register.data ? (
        <ShownOnce secrets={register.data} />
      ) : (
        <Form action={register} submit="Register">
          <Field label="Id" hint="a-z, 0-9, _ and -">
            <input name="id" required maxLength={64} autoCapitalize="none" autoComplete="off" />
          </Field>
          <div className="pair">
            <Field label="Role">
              <select name="role">
                {Object.entries(ROLES).map(([role, meaning]) => (
                  <option key={role} value={role}>{`${role}: ${meaning}`}</option>
                ))}
              </select>
            </Field>
            <Field label="Trust">
              <select name="trust" defaultValue={1}>
                {TRUST_LEVELS.map((meaning, level) => (
                  <option key={level} value={level}>{`${level}: ${meaning}`}</option>
                ))}
              </select>
            </Field>
          </div>
          <Field label="Description" hint="optional">
            <input name="description" maxLength={2000} />
          </Field>
          <Field label="Capabilities" hint="optional, with commas between">
            <input name="capabilities" />
          </Field>
          <label className="row">
            <input type="checkbox" name="signs" defaultChecked={canSign} disabled={!canSign} />
            Give it a signing key {!canSign && '(needs HTTPS, or remit agent add)'}
          </label>
        </Form>
      )}
    </Dialog>
  );
}

function Rotate({
  agent: { id, public_key },
  onClose,
}: {
  agent: AgentView;
  onClose: () => void;
}): ReactNode {
  const rotate = useAction((_: Fields) => call('rotateToken', { id }));
  return (
    <Dialog title={`Rotate the token of ${id}`} onClose={onClose}>
      {rotate.data ? (
        <ShownOnce secrets={{ id, token: rotate.data.token }} keyKept={public_key !== null} />
      ) : (
        <Form action={rotate} submit="Rotate" danger>
          <p>The old token stops working at once and its connections are cut. Its mail and tasks are kept.</p>
        </Form>
      )}
    </Dialog>
  );
}

export function Manage({ agent }: { agent: AgentView }): ReactNode {
  const { id, disabled } = agent;
  const me = useMe();
  const [rotating, setRotating] = useState(false);
  const toggle = useAction(
    () => call('updateAgent', { id, disabled: !disabled }),
    (result) => `${result.agent.disabled ? 'Disabled' : 'Enabled'} ${id}`,
  );
  // Rotating or disabling oneself would end this session before the new token could be copied.
  if (id === me.id)
    return (
      <p className="muted">
        Rotate your own token with <code>remit agent rotate {id}</code>.
      </p>
    );
  return (
    <>
      <div className="actions">
        <button
          className={disabled ? '' : 'danger'}
          disabled={toggle.isPending}
          onClick={() => toggle.mutate()}
        >
          {disabled ? 'Enable' : 'Disable'}
        </button>
        <button onClick={() => setRotating(true)}>Rotate token</button>
      </div>
      <Problem error={toggle.error} />
      {rotating && <Rotate agent={agent} onClose={() => setRotating(false)} />}
    </>
  );
}
