import type { Payload } from '#event-store';
import {
  BUS,
  type Delivery,
  type DependencyResult,
  merge,
  type Finding,
  type Message,
  type Notice,
  type NoticeEvent,
  type NoticeFacts,
  parseJson,
  type PastMessage,
  type Stamped,
  type Stamps,
  stringifyJson,
  withFields,
} from '#protocol';
import { type Context, type Entry, iso, type Proposal } from './decider-types';
import type { AttachedResult, MailEvent, MessageIssued } from './events';

type Routing = Pick<MessageIssued, 'instance' | 'behind' | 'caused_by'>;

/** A message written by the bus itself. */
export function issue(
  context: Pick<Context, 'newRef'>,
  recipients: string[],
  message: Message | Notice,
  routing: Routing = {},
): Proposal {
  const ref = context.newRef();
  const text = stringifyJson({ ...message, id: ref, from: BUS });
  return {
    type: 'message.issued',
    ref,
    kind: message.type,
    from: BUS,
    id: ref,
    recipients,
    bytes: Buffer.byteLength(text),
    task_id: 'task_id' in message ? message.task_id : undefined,
    ...routing,
    body: { text },
  };
}

export function notify<Event extends NoticeEvent>(
  context: Pick<Context, 'newRef'>,
  recipient: string,
  event: Event,
  facts: NoticeFacts[Event],
  routing?: Routing,
): Proposal {
  return issue(context, [recipient], { type: 'notice', event, ...facts }, routing);
}

/** An accepted message that was held back, or is to go out once more, under a new ref. */
export function relay(
  context: Pick<Context, 'newRef'>,
  original: Entry,
  recipients: string[],
  stamps?: MessageIssued['stamps'],
): MessageIssued {
  const { kind, from, id, bytes, task_id, stamps: stamped } = original.event as MailEvent;
  return {
    type: 'message.issued',
    ref: context.newRef(),
    kind,
    from,
    id,
    recipients,
    bytes,
    task_id,
    stamps: { ...stamped, ...stamps },
    source: original.position,
  };
}

/** The sender in whose order a message is queued. */
export const orderingSenderOf = (event: MailEvent): string =>
  ('behind' in event && event.behind) || event.from;

/** An entry's body, or what stands in for it once it is erased. */
const payloadOf = (entry: Entry): Payload => entry.body ?? entry.erased ?? { text: '{}' };

/**
 * The JSON in an entry's body, and the one way for a rule or a view to read it. An erased body has the same
 * shape, with "[erased]" for each text, and a message has `erased` too.
 */
export const bodyOf = <Fields>(entry: Entry): Fields & { erased?: true } =>
  parseJson(payloadOf(entry).text.trimStart()) as Fields & { erased?: true };

type ReadEntry = (position: number) => Entry | Promise<Entry>;

/** The open gaps in these `contract.gaps_added` entries. */
export async function readGaps(positions: readonly number[] = [], read: ReadEntry): Promise<Finding[]> {
  const entries = await Promise.all(positions.map(async (position) => read(position)));
  return entries.flatMap((entry) => bodyOf<{ open_gaps: Finding[] }>(entry).open_gaps);
}

/** The result in a closing response, or in a finalize that stood for one. */
export const resultIn = (entry: Entry): unknown => bodyOf<{ result?: unknown }>(entry).result ?? null;

/** The reason that was given in a request or a closing, if any. */
export const reasonIn = (entry: Entry): string | undefined => bodyOf<{ reason?: string }>(entry).reason;

const readResults = (attached: AttachedResult[], read: ReadEntry): Promise<DependencyResult[]> =>
  Promise.all(
    attached.map(async ({ task_id, result_at }) =>
      result_at === undefined
        ? { task_id, result: null, omitted: true as const }
        : { task_id, result: resultIn(await read(result_at)) },
    ),
  );

/** A message's log entry, and the entry that holds its text. They differ only for a relayed message. */
export class StoredMessage {
  readonly event: MailEvent;
  readonly body: Payload;

  constructor(
    readonly entry: Entry,
    private readonly textEntry: Entry,
    /** What it refers to elsewhere in the log. */
    private readonly attached?: Pick<Stamps, 'open_gaps' | 'dependencies'>,
  ) {
    this.event = entry.event as MailEvent;
    this.body = payloadOf(textEntry);
  }

  static async read(position: number, read: ReadEntry): Promise<StoredMessage> {
    const entry = await read(position);
    const { source, gaps_at, dependencies } = entry.event as MessageIssued;
    return new StoredMessage(
      entry,
      source === undefined ? entry : await read(source),
      gaps_at
        ? { open_gaps: await readGaps(gaps_at, read) }
        : dependencies && { dependencies: await readResults(dependencies, read) },
    );
  }

  /** About how large it is when delivered. */
  get bytes(): number {
    return this.event.bytes + (this.attached ? Buffer.byteLength(stringifyJson(this.attached)) : 0);
  }

  get auth(): Delivery['auth'] {
    if (this.event.from === BUS) return 'bus';
    if (this.textEntry.erased && 'auth' in this.textEntry.event) return this.textEntry.event.auth;
    return this.body.signature ? 'signature' : 'token';
  }

  /** The sender's text untouched, with the bus's stamps and `more` added. */
  text(more?: object): string {
    const text = this.textEntry.event.type === 'contract.finalized' ? this.responseText() : this.body.text;
    const whole = this.attached ? withFields(text, this.attached) : text;
    return withFields(whole, merge(this.event.stamps, more));
  }

  message(): Stamped {
    return parseJson(this.text()) as Stamped;
  }

  past(): PastMessage {
    return parseJson(this.text({ ref: this.event.ref, accepted_at: iso(this.entry.at) })) as PastMessage;
  }

  /** A finalize that carries a result is the response too. */
  private responseText(): string {
    const { result, confidence } = bodyOf<{ result?: unknown; confidence?: number }>(this.textEntry);
    const { task_id } = this.event;
    const erased = this.textEntry.erased && true;
    return stringifyJson({ type: 'task_response', task_id, status: 'completed', result, confidence, erased });
  }
}
