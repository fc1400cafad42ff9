import { Pencil } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import type { AgentView } from '#protocol';
import { call } from '../../bus/client';
import { useAction } from '../../bus/live';
import { useMe } from '../../bus/session';
import { canSign, generateKeys } from '../../bus/signatures';
import { writeOnce } from '../../bus/writes';
import { DecisionButton } from '../../ui/decision-button';
import { FormButton, FormDialog } from '../../ui/form-dialog';
import { Checkbox, Field, type Fields, numberIn } from '../../ui/forms';
import { Problem } from '../../ui/parts';
import { ProfileFields, profileOf } from './profile-fields';
import { newSecrets } from './secrets-dialog';

const MINUTE_MS = 60_000;

function KeyCheckbox({ checked, children }: { checked: boolean; children: string }): ReactNode {
  return (
    <Checkbox name="signs" checked={checked && canSign} disabled={!canSign}>
      {children} {!canSign && '(needs HTTPS, or the remit command)'}
    </Checkbox>
  );
}

async function register(field: Fields): Promise<string> {
  const id = field('id') ?? '';
  const keys = field('signs') ? await generateKeys() : undefined;
  const exists = async (): Promise<boolean> => {
    const { agents } = await call('listAgents', { search: id, revoked: true, limit: 1000 });
    return agents.some((agent) => agent.id === id);
  };
  const profile = { ...profileOf(field), id, public_key: keys?.public_key };
  if (await exists()) throw new Error(`The id ${id} is taken. Choose another.`);
  const { token } = await writeOnce(
    () => call('registerAgent', profile),
    // Its token was in the lost reply, so it needs another.
    async () => (await exists()) && call('rotateToken', { id, public_key: keys?.public_key }),
  );
  newSecrets.set({ id, token, private_key: keys?.private_key });
  return `Registered ${id}`;
}

export function Register({ onClose }: { onClose: () => void }): ReactNode {
  return (
    <FormDialog title="Register an identity" submit="Register" act={register} onClose={onClose}>
      <Field label="Id" hint="a-z, 0-9, _ and -">
        <input name="id" required maxLength={64} autoCapitalize="none" autoComplete="off" />
      </Field>
      <ProfileFields />
      <KeyCheckbox checked>Give it a signing key</KeyCheckbox>
    </FormDialog>
  );
}

/** Sends only what differs from `agent` as the form showed it, so that it undoes no other admin's change. */
function EditDialog(props: { agent: AgentView; onClose: () => void }): ReactNode {
  const [agent] = useState(props.agent);
  const { id } = agent;
  const save = async (field: Fields): Promise<string> => {
    const changes = Object.entries(profileOf(field, agent)).filter(
      ([name, value]) => JSON.stringify(value) !== JSON.stringify(agent[name as keyof AgentView]),
    );
    if (changes.length === 0) return 'Nothing changed';
    await writeOnce(() => call('updateAgent', { id, ...Object.fromEntries(changes) }));
    return `Saved ${id}`;
  };
  return (
    <FormDialog title={`Edit ${id}`} submit="Save" act={save} onClose={props.onClose}>
      <ProfileFields of={agent} />
    </FormDialog>
  );
}

function RotateButton({ agent: { id, public_key } }: { agent: AgentView }): ReactNode {
  const rotate = async (field: Fields): Promise<string> => {
    const keys = field('signs') ? await generateKeys() : undefined;
    const grace_ms = (numberIn(field('grace_ms')) ?? 0) * MINUTE_MS;
    const { token } = await writeOnce(() =>
      call('rotateToken', { id, public_key: keys?.public_key, grace_ms }),
    );
    newSecrets.set({ id, token, private_key: keys?.private_key, keyKept: !keys && public_key !== null });
    return `Rotated the credentials of ${id}`;
  };
  return (
    <FormButton label="Rotate token" title={`Rotate the token of ${id}`} submit="Rotate" danger act={rotate}>
      <p>The old token stops working and its connections are cut. Its mail and tasks are kept.</p>
      <Field label="Grace period" hint="minutes for which the old one still works">
        <input name="grace_ms" type="number" min={0} max={30 * 24 * 60} placeholder="0" />
      </Field>
      <KeyCheckbox checked={false}>Issue a new signing key too</KeyCheckbox>
    </FormButton>
  );
}

function DisableButton({ agent: { id, disabled } }: { agent: AgentView }): ReactNode {
  const toggle = useAction(
    () => writeOnce(() => call('updateAgent', { id, disabled: !disabled })),
    (result) => `${result.agent.disabled ? 'Disabled' : 'Enabled'} ${id}`,
  );
  return (
    <>
      <DecisionButton
        className={disabled ? '' : 'danger'}
        disabled={toggle.isPending}
        onDecide={() => toggle.mutate()}
      >
        {disabled ? 'Enable' : 'Disable'}
      </DecisionButton>
      <Problem error={toggle.error} />
    </>
  );
}

export function AdminActions({ agent }: { agent: AgentView }): ReactNode {
  const [editing, setEditing] = useState(false);
  // Rotating or disabling oneself would end this session before the new token could be copied.
  const isMe = agent.id === useMe().id;
  return (
    <>
      <button onClick={() => setEditing(true)}>
        <Pencil aria-hidden /> Edit
      </button>
      {editing && <EditDialog agent={agent} onClose={() => setEditing(false)} />}
      {isMe ? (
        <p className="muted">
          Rotate your own token with <code>remit agent rotate {agent.id}</code>.
        </p>
      ) : (
        <>
          <RotateButton agent={agent} />
          <DisableButton key={String(agent.disabled)} agent={agent} />
        </>
      )}
    </>
  );
}
