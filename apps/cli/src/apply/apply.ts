import { existsSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import {
  type AgentView,
  DEFAULT_PROFILE,
  FIRST_ADMIN,
  generateToken,
  hashToken,
  LIMITS,
  NO_QUOTAS,
  type Output,
  type Profile,
  RemitError,
  type TeamQuotas,
} from '#protocol';
import { defaultFile, natsUrlOf, saveCredentials } from '../credentials-file';
import { UsageError } from '../failure';
import type { Session } from '../session';
import { table } from '../terminal';
import { countOf } from '../views';
import { readRoster, type Roster, type Wanted } from './roster';

export interface ApplyOptions {
  file: string;
  outDir: string;
  check?: boolean;
  dryRun?: boolean;
  prune?: boolean;
}

interface Applied {
  id: string;
  change: Output<'putAgent'>['change'] | 'pruned';
  fields?: string[];
  credentials_file?: string;
}

/** What is to happen to one identity or team, as far as can be told beforehand, and the way to do it. */
interface Step {
  planned: Applied;
  run: () => Promise<Applied>;
}

const FIELDS = [...Object.keys(DEFAULT_PROFILE), 'channels'] as (keyof Profile | 'channels')[];

async function everyone(session: Session): Promise<Map<string, AgentView>> {
  const known = new Map<string, AgentView>();
  let after: string | undefined;
  do {
    const page = await session.call('listAgents', { revoked: true, limit: LIMITS.page, after });
    for (const agent of page.agents) known.set(agent.id, agent);
    after = page.next ?? undefined;
  } while (after);
  return known;
}

const differingFields = (before: AgentView, after: Pick<AgentView, (typeof FIELDS)[number]>): string[] =>
  FIELDS.filter((field) => !isDeepStrictEqual(before[field], after[field]));

function updateStep(session: Session, entry: Wanted, before: AgentView): Step {
  const { id, public_key, disabled, team } = before;
  // A file that is silent on them takes away neither a key nor a team, and lets in no one who was shut out.
  const wanted = { public_key, disabled, team, ...entry };
  const channels = wanted.channels
    ? [...new Set(wanted.channels)].sort()
    : wanted.team === team
      ? before.channels
      : [];
  const fields = differingFields(before, { ...DEFAULT_PROFILE, ...wanted, channels });
  return {
    planned: fields.length > 0 ? { id, change: 'updated', fields } : { id, change: 'unchanged' },
    run: async () => {
      const { agent, change } = await session.call('putAgent', wanted);
      if (change !== 'updated') return { id, change };
      const fields = differingFields(before, agent);
      return { id, change, fields: fields.length > 0 ? fields : ['token_sha256'] };
    },
  };
}

/** An identity with a login or a token of its own gets no credentials file. */
const needsToken = ({ token_sha256, login }: Wanted): boolean => !token_sha256 && !login;

/** It disables, since a revocation is for good and a file can be wrong. It spares the caller and the first admin. */
async function pruneSteps(
  session: Session,
  roster: Wanted[],
  known: Map<string, AgentView>,
): Promise<Step[]> {
  const { agent: caller } = await session.call('whoami', {});
  const kept = new Set([caller.id, FIRST_ADMIN, ...roster.map(({ id }) => id)]);
  // Each team may keep a file of its own, so a file prunes only the teams that it has identities in.
  const teams = new Set(
    roster.map(({ id, team }) => (team === undefined ? (known.get(id) ?? caller).team : team)),
  );
  return [...known.values()]
    .filter(({ id, team, revoked, disabled }) => teams.has(team) && !kept.has(id) && !revoked && !disabled)
    .map(({ id }) => {
      const planned = { id, change: 'pruned' } as const;
      // Its login goes too, so that the file can give that to another.
      return {
        planned,
        run: () => session.call('updateAgent', { id, disabled: true, login: null }).then(() => planned),
      };
    });
}

async function create(session: Session, wanted: Wanted, outDir: string): Promise<Applied> {
  const { id } = wanted;
  if (!needsToken(wanted)) return { id, change: (await session.call('putAgent', wanted)).change };
  const { url } = session.client.credentials;
  const nats_url = await natsUrlOf(session);
  const credentials_file = join(outDir, defaultFile(id));
  mkdirSync(outDir, { recursive: true, mode: 0o700 });
  // The token is made here, so that an answer that is lost and asked for again does not lose it.
  const token = generateToken();
  await saveCredentials(credentials_file, { replace: false }, async () => ({
    answer: await session.call('putAgent', { ...wanted, token_sha256: hashToken(token) }),
    credentials: { id, token, url, nats_url },
  }));
  return { id, change: 'created', credentials_file };
}

/** Finds, before anything changes, what would stop it half-way. */
function assertCanApply(roster: Wanted[], known: Map<string, AgentView>, outDir: string): void {
  for (const wanted of roster) {
    const { id } = wanted;
    if (known.get(id)?.revoked)
      throw new RemitError(
        'AGENT_EXISTS',
        `${id} was revoked, and an id is never used again. Take it out of the file.`,
      );
    const file = join(outDir, defaultFile(id));
    if (!known.has(id) && needsToken(wanted) && existsSync(file))
      throw new UsageError(
        `${file} exists, and ${id} is new to this bus. Move it, or name another --out-dir.`,
      );
  }
}

async function teamSteps(session: Session, teams: Roster['teams']): Promise<Step[]> {
  const known = new Map<string, TeamQuotas>();
  let after: string | undefined;
  while (teams.length > 0) {
    const page = await session.call('listTeams', { limit: LIMITS.page, after });
    for (const team of page.teams) known.set(team.name, team);
    if (!page.next) break;
    after = page.next;
  }
  return teams.map((wanted): Step => {
    const before = known.get(wanted.name) ?? NO_QUOTAS;
    const fields = (Object.keys(NO_QUOTAS) as (keyof TeamQuotas)[]).filter(
      (quota) => before[quota] !== (wanted[quota] ?? null),
    );
    const id = `team:${wanted.name}`;
    if (fields.length === 0)
      return {
        planned: { id, change: 'unchanged' },
        run: () => Promise.resolve({ id, change: 'unchanged' }),
      };
    const planned = { id, change: 'updated', fields } as const;
    return { planned, run: () => session.call('putTeam', wanted).then(() => planned) };
  });
}

async function plan(session: Session, roster: Wanted[], { outDir, prune }: ApplyOptions): Promise<Step[]> {
  const known = await everyone(session);
  assertCanApply(roster, known, outDir);
  const changes = roster.map((wanted): Step => {
    const before = known.get(wanted.id);
    if (before) return updateStep(session, wanted, before);
    return { planned: { id: wanted.id, change: 'created' }, run: () => create(session, wanted, outDir) };
  });
  return [...(prune ? await pruneSteps(session, roster, known) : []), ...changes];
}

export async function apply(session: Session, options: ApplyOptions): Promise<void> {
  const { file, check, dryRun } = options;
  const { agents: roster, teams } = await readRoster(file);
  if (check) {
    const count = countOf(roster.length, 'identity', 'identities');
    return session.show({ agents: roster, teams }, () => `${file} is valid: ${count}.`);
  }
  const steps = [...(await teamSteps(session, teams)), ...(await plan(session, roster, options))];

  const agents: Applied[] = [];
  for (const { planned, run } of steps) {
    try {
      agents.push(dryRun ? planned : await run());
    } catch (error) {
      session.hint(
        `Stopped at ${planned.id}, after ${agents.length} of ${steps.length}. It is safe to apply again.`,
      );
      throw error;
    }
  }
  const rows = agents.map(({ id, change, fields, credentials_file }) => ({
    id,
    change,
    detail: fields ?? credentials_file,
  }));
  session.show({ agents, dry_run: dryRun }, () => table(rows, ''));
  if (!dryRun) return;
  session.hint('This was a dry run, and changed nothing.');
  if (roster.some(({ token_sha256 }) => token_sha256))
    session.hint('It cannot tell whether a token_sha256 is new.');
}
