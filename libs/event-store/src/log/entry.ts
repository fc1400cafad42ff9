import { merge } from '#protocol/json';
import { iso, randomText } from '#util';
import { type Body, encodeBody, type ErasedBody, hashStored, type Payload, SALT_BYTES } from './body';
import { moveTextToBody } from '../formats/text-fields';
import { EVENT_VERSION } from '../formats/versions';

export interface Event {
  type: string;
}

/** An event as a decider proposes it. */
export type Proposal<E extends Event> = E & { body?: Payload };

/** An event as it stands in the log, or is about to. */
export interface Entry<E extends Event = Event> {
  /** In today's format and with its text fields, whatever the header holds. */
  readonly event: E;
  /** When it was decided, in ms. */
  readonly at: number;
  /** Rises through the log, and finds the entry again. Negative until committed. */
  readonly position: number;
  /** The event's stored JSON, which is its Merkle leaf byte for byte. */
  readonly header: string;
  /** The sender's exact bytes, for proofs. Undefined once erased, so rules and views use `bodyOf`. */
  readonly body: Body | undefined;
  readonly erased?: ErasedBody;
  readonly bodyHash: string | undefined;
  /** The body's salt alone, for those who keep it: unlike `body.salt` it pins no text in memory. */
  readonly salt: string | undefined;
  /** The decider's own object for the body, if this process decided it. Work on the body can be cached by it. */
  readonly proposed?: Payload;
}

export const ENTRIES_PER_BATCH = 2 ** 16;
export const UNCOMMITTED = -1;

export const positionOf = (sequence: number, index: number): number => sequence * ENTRIES_PER_BATCH + index;
export const sequenceOf = (position: number): number => Math.floor(position / ENTRIES_PER_BATCH);

/** JSON drops a field that is undefined. Kept, it would show to `in` and to a spread, and replicas would differ. */
function withoutUndefined<Value>(value: Value): Value {
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map(withoutUndefined) as Value;
  const fields = {} as Value;
  for (const name in value) if (value[name] !== undefined) fields[name] = withoutUndefined(value[name]);
  return fields;
}

/** An entry that has been decided and not yet stored. */
export class PendingEntry<E extends Event = Event> implements Entry<E> {
  readonly position = UNCOMMITTED;
  readonly event: E;
  readonly header: string;
  readonly body: Body | undefined;
  readonly bodyHash: string | undefined;
  readonly salt: string | undefined;
  readonly proposed: Payload | undefined;
  readonly storedBody: Buffer | undefined;

  constructor(
    proposal: Proposal<E>,
    readonly at: number,
  ) {
    const stored = moveTextToBody(proposal);
    if (stored.body) {
      this.salt = randomText(SALT_BYTES, 'base64url');
      this.body = { salt: this.salt, text: stored.body.text, signature: stored.body.signature };
      this.storedBody = Buffer.from(encodeBody(this.body));
      this.bodyHash = hashStored(this.storedBody);
    }
    const fields = stored.body ? merge(stored, { body: undefined, body_sha256: this.bodyHash }) : stored;
    this.header = `{"v":${EVENT_VERSION},"at":"${iso(at)}",${JSON.stringify(fields).slice(1)}`;
    this.event = stored === proposal ? fields : proposal;
    this.proposed = proposal.body;
  }

  /** What reading it back from that place in the log would give. */
  storedAt(position: number): Entry<E> {
    const { event, at, header, body, bodyHash, salt, proposed } = this;
    return { event: withoutUndefined(event), at, position, header, body, bodyHash, salt, proposed };
  }
}
