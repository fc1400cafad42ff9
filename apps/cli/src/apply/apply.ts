import { existsSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { type AgentView, generateToken, hashToken, LIMITS, type Output, RemitError } from '#protocol';
import { agentOperations } from '#protocol/operations/agents';
import { defaultFile, natsUrlOf, saveCredentials } from '../credentials-file';
import { UsageError } from '../failure';
import type { Session } from '../session';
import { table } from '../terminal';
import { readRoster, type Wanted } from './roster';

export interface ApplyOptions {
  file: string;
  outDir: string;
  check?: boolean;
}

interface Applied {
  id: string;
  change: Output<'putAgent'>['change'];
  fields?: string[];
  credentials_file?: string;
}

const FIELDS = Object.keys(agentOperations.putAgent.input.shape) as (keyof AgentView)[];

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

/** A file that is silent on them neither takes away a key nor lets in an identity that somebody shut out. */
async function update(session: Session, wanted: Wanted, before: AgentView): Promise<Applied> {
  const { id, public_key, disabled } = before;
  const { agent, change } = await session.call('putAgent', { public_key, disabled, ...wanted });
  if (change !== 'updated') return { id, change };
  const fields = FIELDS.filter((field) => !isDeepStrictEqual(before[field], agent[field]));
  return { id, change, fields: fields.length > 0 ? fields : ['token_sha256'] };
}

async function create(session: Session, wanted: Wanted, outDir: string): Promise<Applied> {
  const { id } = wanted;
  if (wanted.token_sha256) return { id, change: (await session.call('putAgent', wanted)).change };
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
  for (const { id, token_sha256 } of roster) {
    if (known.get(id)?.revoked)
      throw new RemitError(
        'AGENT_EXISTS',
        `${id} was revoked, and an id is never used again. Take it out of the file.`,
      );
    const file = join(outDir, defaultFile(id));
    if (!known.has(id) && !token_sha256 && existsSync(file))
      throw new UsageError(
        `${file} exists, and ${id} is new to this bus. Move it, or name another --out-dir.`,
      );
  }
}

export async function apply(session: Session, { file, outDir, check }: ApplyOptions): Promise<void> {
  const roster = await readRoster(file);
  if (check) return session.show({ agents: roster }, () => `${file} is valid: ${roster.length} identities.`);
  const known = await everyone(session);
  assertCanApply(roster, known, outDir);

  const agents: Applied[] = [];
  for (const wanted of roster) {
    const before = known.get(wanted.id);
    try {
      agents.push(await (before ? update(session, wanted, before) : create(session, wanted, outDir)));
    } catch (error) {
      session.hint(
        `Stopped at ${wanted.id}, after ${agents.length} of ${roster.length}. It is safe to apply again.`,
      );
      throw error;
    }
  }
  const rows = agents.map(({ id, change, fields, credentials_file }) => ({
    id,
    change,
    detail: fields ?? credentials_file,
  }));
  session.show({ agents }, () => table(rows, ''));
}
