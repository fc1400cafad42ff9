import { Inject, Injectable, type OnApplicationShutdown, type OnModuleInit } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { type Command, type EventOf, type GatewayEvent, hasOverseerRole, type Origin } from '#domain';
import { type OperationName, shorten } from '#protocol';
import { ProcessControl, ServiceLogger } from '#service';
import type { Session } from '../auth/sessions';
import { showsBodies } from './body-reads';
import { BoundedRecorder } from './bounded-recorder';
import { Services } from './services';

export type Refusal = Omit<EventOf<'request.refused'>, 'type' | keyof Origin>;

const MESSAGE_LENGTH = 500;
/** HTTP logs in with every request and a dashboard reads every second, so a repeat within this time is left out. */
const REPEAT_MS = 15 * 60_000;
const REMEMBERED_EVENTS = 100_000;
const EXPORTS: string[] = ['exportAudit', 'proveAudit'] satisfies OperationName[];
/** The fields of an input that name what is read. Search words are free text, which a header may not hold. */
const TARGET_FIELDS = [
  'id',
  'ref',
  'sha256',
  'contract_id',
  'approval_id',
  'task_id',
  'task',
  'contract',
  'approval',
  'index',
  'name',
  'agent',
];

const originOf = ({ agent, door, address, login }: Origin): Origin => ({ agent, door, address, login });

/** A caller may have put a token where an id belongs, or where an error then quotes it. */
const maskTokens = (text: string): string =>
  text.replace(/\b(eyJ)[\w-]{8,}\.[\w.-]*|(remit_)[\w-]{4,}/g, '$1$2…');

export function targetOf(input: Record<string, unknown>): string | undefined {
  const field = TARGET_FIELDS.find((name) => input[name] !== undefined);
  return field && shorten(String(input[field]), 200);
}

/** Records refusals, logins, exports, and overseers' reads of bodies. */
@Injectable()
export class AccessLog implements OnModuleInit, OnApplicationShutdown {
  // Each has its own limits, so that a flood of one kind cannot hide the others.
  private readonly refusals: BoundedRecorder;
  private readonly logins: BoundedRecorder;
  private readonly reads: BoundedRecorder;
  private readonly exports: BoundedRecorder;
  private readonly recent = new LRUCache<string, number>({ max: REMEMBERED_EVENTS });

  constructor(
    @Inject(ServiceLogger) logger: ServiceLogger,
    @Inject(ProcessControl) private readonly control: ProcessControl,
    @Inject(Services) services: Services,
  ) {
    const summary = 'access.summarized';
    this.refusals = new BoundedRecorder(
      { perCaller: 50, inAll: 500, summary: 'refusals.summarized' },
      services,
      logger,
    );
    this.logins = new BoundedRecorder({ perCaller: 200, inAll: 10_000, summary }, services, logger);
    this.reads = new BoundedRecorder({ perCaller: 5000, inAll: 20_000, summary }, services, logger);
    this.exports = new BoundedRecorder({ perCaller: 1000, inAll: 5000, summary }, services, logger);
  }

  private get recorders(): BoundedRecorder[] {
    return [this.refusals, this.logins, this.reads, this.exports];
  }

  onModuleInit(): void {
    for (const recorder of this.recorders) recorder.start(this.control.signal);
  }

  /** Last, so that it holds the records of the calls that were still running. */
  async onApplicationShutdown(): Promise<void> {
    await Promise.all(this.recorders.map((recorder) => recorder.stop()));
  }

  refused(origin: Origin, refusal: Refusal): Promise<void> {
    const message = shorten(maskTokens(refusal.message), MESSAGE_LENGTH);
    const [task_id, target] = [refusal.task_id, refusal.target].map((id) => id && maskTokens(id));
    return this.refusals.record(
      { type: 'request.refused', ...originOf(origin), ...refusal, message, task_id, target },
      refusal.code,
    );
  }

  loggedIn(session: Session): Promise<void> | undefined {
    const key = `${session.agent} ${session.door} ${session.address} ${session.tokenSha256 ?? session.login?.subject}`;
    return this.unlessRecent(key, this.logins, { type: 'access.login', ...originOf(session) });
  }

  /** For a command that has succeeded, before its answer leaves. */
  answered(session: Session, command: Command): Promise<void> | undefined {
    if (!hasOverseerRole(command.caller)) return undefined;
    const { operation } = command;
    const input = command.input as Record<string, unknown>;
    const bodies = showsBodies(operation as OperationName, input);
    const isExport = EXPORTS.includes(operation);
    if (!bodies && !isExport) return undefined;
    const read = { ...originOf(session), operation, target: targetOf(input) };
    if (isExport && input.after === undefined)
      return this.exports.record({ type: 'access.export', ...read, bodies }, 'access.export');
    return bodies
      ? this.unlessRecent(JSON.stringify(read), this.reads, { type: 'access.read', ...read })
      : undefined;
  }

  private unlessRecent(
    key: string,
    recorder: BoundedRecorder,
    event: GatewayEvent,
  ): Promise<void> | undefined {
    const now = Date.now();
    if (now - (this.recent.get(key) ?? 0) < REPEAT_MS) return undefined;
    if (recorder.hasRoomFor(event.agent)) this.recent.set(key, now);
    return recorder.record(event, event.type);
  }
}
