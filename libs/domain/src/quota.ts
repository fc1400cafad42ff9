import { type Store, storageFull, type Table } from '#event-store';
import { STORAGE_SHARES } from '#event-store/log/storage-shares';
import { BUS, RemitError, type OperationName } from '#protocol';
import type { Commands, Context, Decide, Entry, Proposal } from './decider-types';
import type { BusEvent } from './events';
import { hasTeams, type WithIdentities } from './identities';
import { hasOverseerRole, quotasOf, teamKey, teamOf, type WithTeamQuotas } from './teams';

/**
 * How much of the log an identity, and its team, may use. Policy and contracts read each other's events, so both keep the
 * same count. A service wraps its `evolve` in `countingBytes` and its commands in `withinQuota`, which
 * covers every command that it has or gets later.
 */

export const DAY_MS = 24 * 60 * 60_000;

/** A request of up to this size can always end work. */
export const SHORT_ENDING_BYTES = 2048;
/** How far longer requests that end work may take an identity past its daily bytes. */
export const CLOSING_RESERVE_BYTES = 64 * 1024 ** 2;

interface DailyUsage {
  /** Days since 1970, in UTC. */
  day: number;
  bytes: number;
}

export interface WithUsage extends WithIdentities, WithTeamQuotas {
  /** By identity, and by `teamKey`. */
  usage: Table<DailyUsage>;
}

export const usageTable = (store: Store): WithUsage['usage'] => store.table('usage');

export const dayOf = (time: number): number => Math.floor(time / DAY_MS);

export function bytesUsedToday({ usage }: WithUsage, id: string, now: number): number {
  const row = usage.get(id);
  return row?.day === dayOf(now) ? row.bytes : 0;
}

const CONNECTION_EVENTS = new Set(['agent.connected', 'agent.disconnected', 'agent.push_ahead_stopped']);

/** Who caused an event: the one who acted, or else the one that it is about. */
function payerOf(event: BusEvent): string | undefined {
  // The router's events have a limit of their own.
  if (event.type.startsWith('message.') && !('recipients' in event)) return undefined;
  if (CONNECTION_EVENTS.has(event.type)) return undefined;
  if (event.type === 'message.issued' && event.caused_by) return event.caused_by;
  const { by, from, agent } = event as { by?: string; from?: string; agent?: string };
  const payer = by ?? from ?? agent;
  return payer === BUS ? undefined : payer;
}

function sizeOf(entry: Entry): number {
  const { event, header } = entry;
  // A message states its size, which saves decoding its body.
  const body =
    event.type === 'message.accepted'
      ? event.bytes
      : (entry.erased?.bytes ?? Buffer.byteLength(entry.body?.text ?? ''));
  // A header is nearly all ASCII, and its length costs nothing to count.
  return header.length + body;
}

function addBytes(state: WithUsage, key: string, bytes: number, at: number): void {
  state.usage.set(key, { day: dayOf(at), bytes: bytesUsedToday(state, key, at) + bytes });
}

/** `evolve`, which now also adds each event's header and body to the day's count of whoever caused it. */
export function countingBytes<State extends WithUsage>(
  evolve: (state: State, entry: Entry) => void,
): (state: State, entry: Entry) => void {
  return (state, entry) => {
    evolve(state, entry);
    const payer = payerOf(entry.event);
    if (payer === undefined) return;
    const size = sizeOf(entry);
    addBytes(state, payer, size, entry.at);
    const team = hasTeams(state) && teamOf(state, payer);
    if (team) addBytes(state, teamKey(team), size, entry.at);
  };
}

/**
 * Each of these is an admin's or a human's act on another identity, or happens at most once for something
 * that was opened within the limits. So no agent can repeat it at will.
 */
function isEnding(event: BusEvent): boolean {
  switch (event.type) {
    case 'task.closed':
    case 'task.retrying':
    case 'task.reviewed':
    case 'task.cancel_requested':
    case 'work.paused':
    case 'work.resumed':
    case 'conflict.resolved':
    case 'escalation.answered':
    case 'contract.verified':
    case 'approval.approved':
    case 'approval.rejected':
    case 'approval.revoked':
    case 'approval.settled':
    case 'artifact.deleted':
    case 'agent.revoked':
      return true;
    case 'contract.finalized':
      if (event.task_id === undefined) return false;
      return event.state === 'COMPLETE' || (event.state === 'NEEDS_VERIFICATION' && !event.repeated);
    case 'contract.resumed':
    case 'agent.registered':
    case 'agent.updated':
    case 'agent.rotated':
    case 'channel.left':
      return event.by !== event.agent;
    default:
      return false;
  }
}

/** Whether a decision ends work. Refusing it for a limit would keep open what uses up the limit. */
export const endsWork = (events: readonly Proposal[]): boolean => events.some(isEnding);

const bodyBytesOf = ({ body }: Proposal): number => (body ? Buffer.byteLength(body.text) : 0);

/** What is left today of an identity's bytes or of its team's, whichever is less. `team` is set if it is the team's. */
function bytesLeft(state: WithUsage, id: string, { config, now }: Context): { left: number; team?: string } {
  const own = config.dailyBytes - bytesUsedToday(state, id, now);
  const team = state.teamQuotas.size > 0 ? teamOf(state, id) : undefined;
  if (!team) return { left: own };
  const left = (quotasOf(state, team).daily_bytes ?? Infinity) - bytesUsedToday(state, teamKey(team), now);
  return left < own ? { left, team } : { left: own };
}

function dailyBytesUsedUp(state: WithUsage, id: string, advice: string, context: Context): RemitError {
  const { config, now } = context;
  const { team } = bytesLeft(state, id, context);
  const message = team
    ? `The team ${team} may write ${quotasOf(state, team).daily_bytes} bytes a day (its daily_bytes). ${advice}`
    : `${id} may write ${config.dailyBytes} bytes a day (REMIT_DAILY_BYTES). ${advice}`;
  return new RemitError('RATE_LIMITED', message, { retry_after_ms: DAY_MS - (now % DAY_MS) });
}

/** Whether the caller's own text is short. It is the first body; the others are the bus's notices of it. */
const isShort = (events: readonly Proposal[]): boolean =>
  Buffer.byteLength(events.find(({ body }) => body)?.body?.text ?? '') <= SHORT_ENDING_BYTES;

/** Refuses a decision that an identity's daily bytes or the storage have no room for. */
export function assertQuota(
  state: WithUsage,
  id: string,
  events: readonly Proposal[],
  context: Context,
): void {
  if (events.length === 0) return;
  const bytes = events.reduce((sum, event) => sum + bodyBytesOf(event), 0);
  const excess = bytes - bytesLeft(state, id, context).left;
  if (excess <= 0 && !context.storageFull) return;

  if (!endsWork(events)) {
    throw context.storageFull
      ? storageFull()
      : dailyBytesUsedUp(state, id, 'Retry after midnight UTC.', context);
  }
  if (isShort(events)) return;
  const advice = `Shorten this to ${SHORT_ENDING_BYTES} bytes, and it can still end the work.`;
  if (context.storageShare(bytes) > STORAGE_SHARES.longEndings)
    throw new RemitError('STORAGE_FULL', `The log is nearly full. ${advice}`);
  if (excess > CLOSING_RESERVE_BYTES) throw dailyBytesUsedUp(state, id, advice, context);
}

/** The same commands, each of which is now refused if `assertQuota` refuses its events. */
export function withinQuota<State extends WithUsage, Names extends OperationName>(
  commands: Commands<State, Names>,
): NoInfer<Commands<State, Names>> {
  type AnyDecide = Decide<State, unknown, unknown>;
  const guard =
    (decide: AnyDecide): AnyDecide =>
    (state, command, context) => {
      const decision = decide(state, command, context);
      const { events } = decision;
      assertQuota(state, command.caller.id, events, context);
      const privileged = hasOverseerRole(command.caller) && endsWork(events) && isShort(events);
      return privileged ? { ...decision, privileged } : decision;
    };
  const entries = Object.entries(commands) as [string, AnyDecide][];
  return Object.fromEntries(entries.map(([name, decide]) => [name, guard(decide)])) as Commands<State, Names>;
}
