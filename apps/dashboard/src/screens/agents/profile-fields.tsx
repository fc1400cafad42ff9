import type { ReactNode } from 'react';
import type { Profile, Role } from '#protocol';
import { useMe } from '../../bus/session';
import { Checkbox, Field, type Fields, numberIn } from '../../ui/forms';
import { TRUST_LEVELS } from './indicators';

const ROLES: Record<Role, string> = {
  agent: 'does the work',
  human: 'answers and approves',
  auditor: 'reads everything',
  admin: 'manages identities',
};

export type EditedProfile = Omit<Profile, 'public_key' | 'disabled'>;

/** An empty `accepts_from` admits no one, so a field that was left empty must not turn it into no limit. */
export function profileOf(field: Fields, before?: Profile): EditedProfile {
  const list = (name: string): string[] | undefined =>
    field(name)
      ?.split(/\s*,\s*/)
      .filter(Boolean);
  const ms = (name: string): number | null => (field(name) ? Math.round(Number(field(name)) * 1000) : null);
  const [issuer, subject] = [field('issuer'), field('subject')];
  if (!issuer !== !subject) throw new Error('Sign-on needs both an issuer and a subject, or neither.');
  return {
    role: field('role') as Role,
    trust_level: Number(field('trust_level')),
    description: field('description') ?? '',
    capabilities: list('capabilities') ?? [],
    team: field('team') ?? null,
    accepts_from: list('accepts_from') ?? (before?.accepts_from?.length === 0 ? [] : null),
    daily_usd: numberIn(field('daily_usd')) ?? null,
    rate_limit: numberIn(field('rate_limit')) ?? null,
    ack_timeout_ms: ms('ack_timeout_ms'),
    idle_ms: ms('idle_ms'),
    login: issuer && subject ? { issuer, subject } : null,
    contracts: Boolean(field('contracts')),
    originator: Boolean(field('originator')),
    auto_ack: Boolean(field('auto_ack')),
    reads_bodies: Boolean(field('reads_bodies')),
  };
}

const seconds = (ms: number | null | undefined): number | undefined => (ms ? ms / 1000 : undefined);

/** All that an admin sets on an identity. Without `of`, the fields have a new identity's defaults. */
export function ProfileFields({ of }: { of?: Profile }): ReactNode {
  const me = useMe();
  return (
    <>
      <div className="pair">
        <Field label="Role">
          <select name="role" defaultValue={of?.role}>
            {Object.entries(ROLES).map(([role, meaning]) => (
              <option key={role} value={role}>{`${role}: ${meaning}`}</option>
            ))}
          </select>
        </Field>
        <Field label="Trust">
          <select name="trust_level" defaultValue={of?.trust_level ?? 1}>
            {TRUST_LEVELS.map((meaning, level) => (
              <option key={level} value={level}>{`${level}: ${meaning}`}</option>
            ))}
          </select>
        </Field>
      </div>
      <Field label="Description" hint="optional">
        <textarea name="description" rows={1} maxLength={2000} defaultValue={of?.description} />
      </Field>
      <Field label="Capabilities" hint="optional, with commas between">
        <input name="capabilities" defaultValue={of?.capabilities.join(', ')} />
      </Field>
      <div className="pair">
        <Field label="Team" hint="optional">
          <input
            name="team"
            maxLength={64}
            autoCapitalize="none"
            defaultValue={(of ?? me).team ?? undefined}
          />
        </Field>
        <Field label="Accepts work from" hint="ids, team:NAME">
          <input
            name="accepts_from"
            autoCapitalize="none"
            placeholder={of?.accepts_from?.length === 0 ? 'no one' : 'no list'}
            defaultValue={of?.accepts_from?.join(', ')}
          />
        </Field>
      </div>
      <details open={of !== undefined}>
        <summary>Limits and sign-on</summary>
        <div className="pair">
          <Field label="Daily budget" hint="in dollars">
            <input
              name="daily_usd"
              type="number"
              min={0}
              step="any"
              placeholder="none"
              defaultValue={of?.daily_usd ?? undefined}
            />
          </Field>
          <Field label="Rate limit" hint="messages a minute">
            <input
              name="rate_limit"
              type="number"
              min={1}
              placeholder="default"
              defaultValue={of?.rate_limit ?? undefined}
            />
          </Field>
          <Field label="Ack timeout" hint="in seconds">
            <input
              name="ack_timeout_ms"
              type="number"
              min={0}
              step="any"
              placeholder="default"
              defaultValue={seconds(of?.ack_timeout_ms)}
            />
          </Field>
          <Field label="Idle limit" hint="in seconds">
            <input
              name="idle_ms"
              type="number"
              min={0}
              step="any"
              placeholder="default"
              defaultValue={seconds(of?.idle_ms)}
            />
          </Field>
          <Field label="Sign-on issuer">
            <input name="issuer" autoCapitalize="none" defaultValue={of?.login?.issuer} />
          </Field>
          <Field label="Sign-on subject">
            <input name="subject" autoCapitalize="none" defaultValue={of?.login?.subject} />
          </Field>
        </div>
        <Checkbox name="contracts" checked={of?.contracts ?? true}>
          Must finalize a contract to complete a task
        </Checkbox>
        <Checkbox name="originator" checked={of?.originator}>
          May start a new tree while it holds a task
        </Checkbox>
        <Checkbox name="auto_ack" checked={of?.auto_ack}>
          Never has to ack, and gives up redelivery
        </Checkbox>
        <Checkbox name="reads_bodies" checked={of?.reads_bodies ?? true}>
          As an auditor, reads what people and agents wrote
        </Checkbox>
      </details>
    </>
  );
}
