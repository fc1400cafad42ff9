import type { Elected, TextFields, Trimmed } from '#event-store';
import type { ArtifactEvent } from './artifact';
import type { ErasureEvent, FenceMoved } from './erasure';
import type { AuditEvent } from './audit';
import type { BudgetEvent } from './budget';
import type { ApprovalEvent, ContractEvent } from './contract';
import type { GatewayEvent } from './gateway';
import type { IdentityEvent } from './identity';
import type { DeliveryEvent, DropSkipped, MailEvent } from './mail';
import type { LogRestored } from './operations';
import type { ConflictEvent, EscalationEvent, TaskEvent, WebhookEvent } from './task';

export type * from './artifact';
export type * from './audit';
export type * from './budget';
export type * from './contract';
export type * from './erasure';
export type * from './gateway';
export type * from './identity';
export type * from './mail';
export type * from './operations';
export type * from './task';

/** What the log and an export put around an event's own fields. An event with one could not be read back. */
type Framing = 'index' | 'v' | 'at' | 'body_sha256' | 'leaf_check' | 'proof' | 'salt' | 'signature' | 'body';

/** Gives `Events` back, and does not compile if one of them has such a field, even an optional one. */
type Unframed<Events extends { type: string } & Partial<Record<Framing, never>>> = Events;

/**
 * Every fact in the log. This is a stored format that outsiders read: add to it, and never change what a
 * field means. A header holds names and outcomes; what people and agents wrote goes in the body, as do the
 * fields that `libs/event-store/src/formats/text-fields.ts` lists.
 */
export type BusEvent = Unframed<
  | Elected
  | LogRestored
  | Trimmed
  | IdentityEvent
  | MailEvent
  | DropSkipped
  | DeliveryEvent
  | TaskEvent
  | BudgetEvent
  | EscalationEvent
  | ConflictEvent
  | WebhookEvent
  | ContractEvent
  | ApprovalEvent
  | ArtifactEvent
  | AuditEvent
  | ErasureEvent
  | FenceMoved
  | GatewayEvent
>;

export type EventOf<Type extends BusEvent['type']> = BusEvent & { type: Type };

type PathIn<E> = { [Field in keyof E]: readonly [Field] | readonly [Field, keyof E[Field]] }[keyof E];

type TypeWithProse<E extends BusEvent> = E extends unknown
  ? string extends E[keyof E & ('description' | 'message' | 'reason')]
    ? E['type']
    : never
  : never;

type Checked<
  Listed extends { [E in BusEvent as E['type']]?: PathIn<E> } & Record<TypeWithProse<BusEvent>, unknown>,
> = Listed;

/** Does not compile if the list names a field that an event lacks, or leaves out an event that has prose. */
export type CheckedTextFields = Checked<TextFields>;
