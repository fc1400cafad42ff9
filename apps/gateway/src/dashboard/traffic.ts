import { LRUCache } from 'lru-cache';
import type { Entry, EventOf, MailEvent } from '#domain';
import { ERASED } from '#protocol';
import { RingBuffer } from './ring-buffer';
import { Series } from './series';

export const MINUTE_MS = 60_000;
export const minuteOf = (at: number): number => Math.floor(at / MINUTE_MS);

/** The columns of an agent's series, and of a link's. */
export const AGENT = { sent: 0, received: 1, responses: 2, responseMs: 3, faults: 4, refusals: 5 } as const;
export const LINK = { messages: 0, deadLetters: 1 } as const;
const AGENT_COLUMNS = Object.keys(AGENT).length;
const LINK_COLUMNS = Object.keys(LINK).length;

export const HUMANS = '_humans';
export const REFUSAL = 'refusal';

/** Past these, what is new counts in the totals only, until something has been idle for an hour. */
export const BOUNDS = { agents: 20_000, links: 30_000, openTasks: 200_000, messages: 10_000, refusals: 1000 };

const CHANNELS_REMEMBERED = 1000;

export interface TrafficRecord {
  position: number;
  at: number;
  kind: string;
  from: string | undefined;
  /** Those addressed by name, or else one channel or the humans' queue. */
  to: readonly string[];
  recipients: number;
  /** For a broadcast: its sender and all who got it. */
  audience?: ReadonlySet<string>;
  ref?: string;
  task_id: string | undefined;
  bytes?: number;
  code?: string;
  reason?: string;
}

function addresseesOf(event: MailEvent): readonly string[] {
  if (event.kind === 'human_escalation') return [HUMANS];
  return 'channel' in event ? [`#${event.channel}`] : event.recipients;
}

/** The last hour of the log, in counts. It sees every event, so it reads headers only and allocates little. */
export class Traffic {
  readonly whole = new Series(AGENT_COLUMNS);
  readonly perSecond = new Series(1);
  readonly agents = new Map<string, Series>();
  /** By sender, then by addressee. */
  readonly links = new Map<string, Map<string, Series>>();
  readonly messages: RingBuffer<TrafficRecord>;
  /** Apart from the messages, so that a busy bus does not push them out. */
  readonly refusals: RingBuffer<TrafficRecord>;

  private readonly openedAt = new Map<string, number>();
  private readonly audiences = new LRUCache<string, ReadonlySet<string>>({ max: CHANNELS_REMEMBERED });
  private linkCount = 0;
  private sweptMinute = 0;

  constructor(private readonly bounds = BOUNDS) {
    this.messages = new RingBuffer(bounds.messages);
    this.refusals = new RingBuffer(bounds.refusals);
  }

  observe(entry: Entry): void {
    const { event, at } = entry;
    switch (event.type) {
      case 'message.accepted':
      case 'message.issued':
        return this.carried(event, entry);
      case 'message.dead_lettered':
        this.link(event.from, event.agent)?.add(minuteOf(at), LINK.deadLetters);
        return this.count(event.agent, at, AGENT.faults);
      case 'task.opened':
        if (this.openedAt.size < this.bounds.openTasks) this.openedAt.set(event.task_id, at);
        return;
      case 'task.closed':
        return this.closed(event, at);
      case 'task.cut':
        return this.count(event.agent, at, AGENT.faults);
      case 'erasure.recorded':
        return this.eraseReasons(new Set(event.positions));
      case 'request.refused':
        return this.refused(event.agent, entry, 1, event.code, event.message, event.task_id);
      case 'dropbox.skipped':
        if (event.code === 'DUPLICATE') return;
        return this.refused(event.agent, entry, event.count ?? 1, event.code, 'Refused from the drop box.');
      case 'refusals.summarized':
        for (const [code, times] of Object.entries(event.counts))
          this.refused(event.agent, entry, times, code, `${times} more, too many to record one by one.`);
    }
  }

  private carried(event: MailEvent, { at, position }: Entry): void {
    const { kind, from, recipients, ref, task_id, bytes } = event;
    const minute = minuteOf(at);
    if (minute > this.sweptMinute) this.sweep(minute);
    const to = addresseesOf(event);
    this.perSecond.add(Math.floor(at / 1000), 0);
    this.count(from, at, AGENT.sent);
    for (const recipient of recipients) this.count(recipient, at, AGENT.received);
    for (const addressee of to) this.link(from, addressee)?.add(minute, LINK.messages);
    const audience = 'channel' in event ? this.audienceOf(to[0] as string, event) : undefined;
    this.messages.push({
      position,
      at,
      kind,
      from,
      to,
      recipients: recipients.length,
      audience,
      ref,
      task_id,
      bytes,
    });
  }

  /** A channel's broadcasts share one set for as long as its members stay the same. */
  private audienceOf(channel: string, { from, recipients }: MailEvent): ReadonlySet<string> {
    const last = this.audiences.get(channel);
    if (last?.size === recipients.length + 1 && last.has(from) && recipients.every((each) => last.has(each)))
      return last;
    const audience = new Set([from, ...recipients]);
    this.audiences.set(channel, audience);
    return audience;
  }

  private closed({ task_id, agent, status, responded }: EventOf<'task.closed'>, at: number): void {
    const openedAt = this.openedAt.get(task_id);
    this.openedAt.delete(task_id);
    if (!responded) return;
    if (status !== 'completed') this.count(agent, at, AGENT.faults);
    if (openedAt === undefined) return;
    this.count(agent, at, AGENT.responses);
    this.count(agent, at, AGENT.responseMs, at - openedAt);
  }

  private refused(
    from: string | undefined,
    { at, position }: Entry,
    times: number,
    code: string,
    reason: string,
    task_id?: string,
  ): void {
    this.count(from, at, AGENT.refusals, times);
    this.refusals.push({ position, at, kind: REFUSAL, from, to: [], recipients: 0, task_id, code, reason });
  }

  private eraseReasons(positions: Set<number>): void {
    for (const refusal of this.refusals.find(({ position }) => positions.has(position), Infinity))
      refusal.reason = ERASED;
  }

  private count(agent: string | undefined, at: number, column: number, amount = 1): void {
    const minute = minuteOf(at);
    this.whole.add(minute, column, amount);
    if (agent === undefined) return;
    let series = this.agents.get(agent);
    if (!series && this.agents.size < this.bounds.agents)
      this.agents.set(agent, (series = new Series(AGENT_COLUMNS)));
    series?.add(minute, column, amount);
  }

  private link(from: string, to: string): Series | undefined {
    let outgoing = this.links.get(from);
    let series = outgoing?.get(to);
    if (series || this.linkCount >= this.bounds.links) return series;
    if (!outgoing) this.links.set(from, (outgoing = new Map<string, Series>()));
    outgoing.set(to, (series = new Series(LINK_COLUMNS)));
    this.linkCount++;
    return series;
  }

  private sweep(minute: number): void {
    this.sweptMinute = minute;
    for (const [agent, series] of this.agents) if (series.isEmptyAt(minute)) this.agents.delete(agent);
    for (const [from, outgoing] of this.links) {
      for (const [to, series] of outgoing) if (series.isEmptyAt(minute)) outgoing.delete(to);
      if (outgoing.size === 0) this.links.delete(from);
    }
    this.linkCount = [...this.links.values()].reduce((sum, { size }) => sum + size, 0);
  }
}
