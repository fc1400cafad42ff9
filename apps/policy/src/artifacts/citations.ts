import {
  bodyOf,
  type Caller,
  type Entry,
  type Evolutions,
  iso,
  notFound,
  overseenTeam,
  type Proposal,
  type Queries,
  teamKey,
  teamOf,
} from '#domain';
import { artifactUrl, citedIn } from '#protocol/citations';
import type { Plan } from '../mail/plan';
import { readsEveryArtifact, taskFor } from '../permissions';
import type { PolicyState } from '../state';
import type { Mention } from './state';

/** Who may read an artifact. Citations are recorded unchecked, and evaluated when someone asks to read. */

/** What a message's citations add to its events. */
export function planCitations(text: string, agent: string, { recipients, task_id }: Plan): Proposal[] {
  const artifacts = citedIn(text);
  return artifacts ? [{ type: 'artifact.cited', artifacts, agent, recipients, task_id }] : [];
}

function note(state: PolicyState, artifacts: string[] | undefined, mention: Mention, entry: Entry): void {
  if (artifacts) for (const sha256 of artifacts) state.mentions.add(sha256, entry.position, mention);
}

function noteBody(
  state: PolicyState,
  { agent, by, task_id }: { agent: string; by?: string; task_id?: string },
  entry: Entry,
): void {
  const artifacts = entry.erased?.artifacts ?? citedIn(entry.body?.text ?? '');
  note(state, artifacts, { agent: by ?? agent, recipients: [agent], task_id }, entry);
}

export const citationEvolutions: Evolutions<PolicyState> = {
  'artifact.stored': (state, { sha256, agent }, entry) =>
    note(state, [sha256], { agent, stored: true }, entry),
  'artifact.cited': (state, { artifacts, agent, recipients, task_id }, entry) =>
    note(state, artifacts, { agent, recipients, task_id }, entry),
  'contract.written': noteBody,
  'contract.finalized': noteBody,
  'contract.resumed': noteBody,
  'contract.verified': noteBody,
  'approval.settled': noteBody,
  'escalation.answered': noteBody,
};

/** Follows an artifact's history. An `upload` is the position of the one that a right to read goes back to. */
class Readers {
  private first?: number;
  private readonly uploads = new Map<string, number>();
  private readonly tasks: [id: string, upload: number][] = [];
  /** How many of `tasks` each identity is known not to see. */
  private readonly tried = new Map<string, number>();

  constructor(private readonly state: PolicyState) {}

  async follow(position: number, { agent, stored, recipients = [], task_id }: Mention): Promise<void> {
    if (stored) {
      this.first ??= position;
      this.grant(agent, position, position);
      return;
    }
    const upload = await this.uploadOf(agent);
    if (upload === undefined) return;
    for (const each of recipients) if (!this.uploads.has(each)) this.grant(each, upload, position);
    if (task_id !== undefined) this.tasks.push([task_id, upload]);
  }

  private grant(agent: string, upload: number, position: number): void {
    this.uploads.set(agent, upload);
    const team = teamOf(this.state, agent, position);
    if (team) this.uploads.set(teamKey(team), upload);
  }

  async uploadOf(agent: string): Promise<number | undefined> {
    const identity = this.state.identities.get(agent) as Caller;
    const team = overseenTeam(identity);
    const known =
      this.uploads.get(agent) ??
      (team ? this.uploads.get(teamKey(team)) : undefined) ??
      (readsEveryArtifact(identity) ? this.first : undefined);
    if (known !== undefined) return known;
    for (const [id, upload] of this.tasks.slice(this.tried.get(agent) ?? 0)) {
      if (!(await taskFor(this.state, identity, id))) continue;
      this.uploads.set(agent, upload);
      return upload;
    }
    this.tried.set(agent, this.tasks.length);
    return undefined;
  }
}

async function uploadReadableBy(state: PolicyState, agent: string, sha256: string): Promise<number> {
  const readers = new Readers(state);
  for await (const { order: position, value: mention } of state.mentions.scan(sha256)) {
    await readers.follow(position, mention);
    const upload = await readers.uploadOf(agent);
    if (upload !== undefined) return upload;
  }
  throw notFound('artifact', sha256);
}

export const artifactQueries: Queries<PolicyState, 'getArtifact'> = {
  getArtifact: async ({ state, entry }, { caller, input: { sha256 } }) => {
    const known = await state.artifacts.load(sha256);
    if (!known?.holders) throw notFound('artifact', sha256);
    const upload = await entry(await uploadReadableBy(state, caller.id, sha256));
    return {
      url: artifactUrl(sha256),
      sha256,
      bytes: known.bytes,
      ...bodyOf<{ name?: string; media_type: string }>(upload),
      stored_by: (upload.event as { agent: string }).agent,
      stored_at: iso(upload.at),
      object: known.object,
    };
  },
};
