import {
  assertQuota,
  type Command,
  type Commands,
  type Context,
  type Decision,
  type Evolutions,
  identify,
  isWithinTeam,
  notFound,
  type Proposal,
  quotasOf,
  recordAct,
  teamOf,
  waitMs,
} from '#domain';
import type { CompletedUpload, Reservation } from '#domain/uploads';
import { Fifo } from '#util';
import { storageFull } from '#event-store';
import { STORAGE_SHARES } from '#event-store/log/storage-shares';
import { RemitError, unavailable } from '#protocol';
import type { PolicyState } from '../state';
import { holdingKey, type Uploader } from './state';

/** The quota. A gateway reserves, takes in the bytes, then commits, or else removes them and releases. */

/** Twice what a gateway allows a request, so an upload this old is one whose gateway died. */
const UPLOAD_MS = 10 * 60_000;
const SWEPT_AT_ONCE = 100;
const NEW_UPLOADER: Uploader = { bytes: 0, window: Fifo.empty };

type Decided<Reply> = Decision<PolicyState, Reply>;

const uploaderOf = (state: PolicyState, agent: string): Uploader => state.storers.get(agent) ?? NEW_UPLOADER;

function charge(state: PolicyState, agent: string, bytes: number): void {
  const uploader = uploaderOf(state, agent);
  state.storers.set(agent, { ...uploader, bytes: uploader.bytes + bytes });
}

function usedBytes(state: PolicyState, agent: string): number {
  let { bytes } = uploaderOf(state, agent);
  for (const upload of state.uploads.where('agent', agent)) bytes += upload.bytes;
  return bytes;
}

/** Whether so many bytes, with all uploads in progress, leave the storage that is kept for ending work. */
function fitsStorage(state: PolicyState, bytes: number, context: Context): boolean {
  for (const upload of state.uploads.values()) bytes += upload.bytes;
  return context.storageShare(bytes) <= STORAGE_SHARES.newWork;
}

export const artifactBytesOfTeam = (state: PolicyState, team: string): number =>
  [...state.identities.keysWhere('team', team)].reduce((sum, agent) => sum + usedBytes(state, agent), 0);

/** What is left of an identity's quota or of its team's, whichever is less, and a sentence that says so. */
function roomOf(state: PolicyState, agent: string, { config }: Context): [bytes: number, text: string] {
  const own = Math.max(0, config.artifactQuotaBytes - usedBytes(state, agent));
  const team = teamOf(state, agent);
  const quota = quotasOf(state, team).artifact_bytes;
  const shared = team && quota ? Math.max(0, quota - artifactBytesOfTeam(state, team)) : Infinity;
  return shared < own
    ? [shared, `The team ${team} has ${shared} bytes left of its quota of ${quota} (its artifact_bytes)`]
    : [
        own,
        `${agent} has ${own} bytes left of its quota of ${config.artifactQuotaBytes} (REMIT_ARTIFACT_QUOTA_BYTES)`,
      ];
}

export const uploadCommands = {
  /** An upload of unknown length reserves the largest size allowed. */
  reserveUpload(
    state: PolicyState,
    { caller, input: { bytes: asked } }: Command<{ bytes?: number }>,
    context: Context,
  ): Decided<Reservation> {
    const { id: agent, rate_limit } = identify(state, caller);
    const { artifactBytes, rateLimit } = context.config;
    const perMinute = rate_limit ?? rateLimit;
    const retry_after_ms = waitMs(uploaderOf(state, agent).window, context.now, perMinute);
    if (retry_after_ms > 0) {
      const advice = `Retry in ${Math.ceil(retry_after_ms / 1000)} s, or have an admin raise its rate_limit.`;
      const message = `${agent} may start ${perMinute} uploads a minute. ${advice}`;
      throw new RemitError('RATE_LIMITED', message, { retry_after_ms });
    }
    const [room, roomText] = roomOf(state, agent, context);
    let limit =
      room >= artifactBytes || (asked ?? 0) > artifactBytes
        ? `An artifact may have ${artifactBytes} bytes (REMIT_ARTIFACT_BYTES). Compress or split it.`
        : `${roomText}, counting uploads in progress. An admin can delete artifacts that it no longer needs.`;
    const most = Math.min(room, artifactBytes);
    let bytes = asked ?? most;
    if (bytes > most) throw new RemitError('TOO_LARGE', limit);
    while (!fitsStorage(state, bytes, context)) {
      if (asked !== undefined || bytes === 0) throw storageFull();
      bytes = Math.floor(bytes / 2);
      limit = `The storage is low, so an upload with no Content-Length may have ${bytes} bytes.`;
    }
    const object = context.randomHex(16);
    const events: Proposal[] = [{ type: 'artifact.reserved', object, agent, bytes }];
    assertQuota(state, agent, events, context);
    return { events, reply: { object, bytes, limit } };
  },

  commitUpload(
    state: PolicyState,
    { caller, input }: Command<CompletedUpload>,
    { now }: Context,
  ): Decided<{ kept: string }> {
    const { id: agent } = identify(state, caller);
    const { object, sha256, bytes, name, media_type } = input;
    if ((state.uploads.get(object)?.spent_at ?? 0) <= now) throw unavailable('The upload took too long.');
    const known = state.artifacts.get(sha256);
    const again = state.holdings.get(holdingKey(sha256, agent)) || undefined;
    const kept = known?.holders ? known.object : object;
    const holders = (known?.holders ?? 0) + (again ? 0 : 1);
    const body = { text: JSON.stringify({ name, media_type }) };
    return {
      events: [{ type: 'artifact.stored', sha256, agent, bytes, object, kept, holders, again, body }],
      reply: { kept },
    };
  },

  releaseUpload(state: PolicyState, { input: { object } }: Command<{ object: string }>): Decided<object> {
    const agent = state.uploads.get(object)?.agent;
    return { events: agent ? [{ type: 'artifact.released', object, agent }] : [], reply: {} };
  },

  listSpentUploads(state: PolicyState, _command: Command, { now }: Context): Decided<string[]> {
    const spent = [...state.uploads.values()].filter(({ spent_at }) => spent_at <= now);
    return { events: [], reply: spent.slice(0, SWEPT_AT_ONCE).map(({ object }) => object) };
  },
};

export const artifactCommands: Commands<PolicyState, 'deleteArtifact'> = {
  deleteArtifact: (state, { caller, input: { sha256, agent } }) => {
    const known = state.artifacts.get(sha256);
    if (
      !known ||
      !isWithinTeam(caller, teamOf(state, agent)) ||
      !state.holdings.get(holdingKey(sha256, agent))
    )
      throw notFound(`artifact of ${agent}'s`, sha256);
    const { object: kept, bytes } = known;
    const holders = known.holders - 1;
    return {
      events: [{ type: 'artifact.deleted', sha256, agent, by: caller.id, bytes, kept, holders }],
      reply: { sha256, agent, erased: holders === 0 },
    };
  },
};

export const storageEvolutions: Evolutions<PolicyState> = {
  'artifact.reserved': (state, { object, agent, bytes }, { at }) => {
    const uploader = uploaderOf(state, agent);
    state.storers.set(agent, { ...uploader, window: recordAct(uploader.window, at) });
    state.uploads.set(object, { object, agent, bytes, spent_at: at + UPLOAD_MS });
  },
  'artifact.stored': (state, { sha256, agent, bytes, object, kept, holders, again }, { at }) => {
    if (kept === object) state.uploads.delete(object);
    else state.uploads.update(object, { spent_at: at });
    if (!again) charge(state, agent, bytes);
    state.artifacts.put(sha256, { object: kept, bytes, holders });
    state.holdings.put(holdingKey(sha256, agent), true);
  },
  'artifact.released': ({ uploads }, { object }) => uploads.delete(object),
  'artifact.deleted': (state, { sha256, agent, bytes, kept: object, holders }, { at }) => {
    charge(state, agent, -bytes);
    state.artifacts.put(sha256, { object, bytes, holders });
    state.holdings.put(holdingKey(sha256, agent), false);
    if (holders === 0) state.uploads.set(object, { object, agent, bytes, spent_at: at });
  },
};
