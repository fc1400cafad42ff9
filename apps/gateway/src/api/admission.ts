import { Inject, Injectable } from '@nestjs/common';
import { admit, type Command, type Identity, invalidCodeOf } from '#domain';
import { digestOfKey, EventLog, toRemitError } from '#event-store';
import {
  isOperationName,
  label,
  nearest,
  operations,
  quote,
  RemitError,
  traceparent,
  type Outcome,
} from '#protocol';
import { ServiceLogger, Settings } from '#service';
import type { ApiCall } from './api';
import { showsBodies } from './body-reads';
import { callerOf, expiryOf, type Session, Sessions } from '../auth/sessions';
import { Signatures } from '../auth/signatures';

function unknownOperation(name: string): RemitError {
  const near = nearest(name, Object.keys(operations));
  const advice = near ? `Did you mean ${near}?` : '/openapi.json lists them by operationId.';
  return new RemitError('NOT_FOUND', `There is no operation ${quote(name)}. ${advice}`);
}

/** A long poll ends when its token does. */
function endWaitBy(input: { wait?: unknown }, expiresAt: number): void {
  if (typeof input.wait === 'number')
    input.wait = Math.min(input.wait, Math.max(0, expiresAt - Date.now()) / 1000);
}

/** Turns a caller's calls into commands, by checking each one's operation, role, input and signature. */
@Injectable()
export class Admission {
  constructor(
    @Inject(ServiceLogger) private readonly logger: ServiceLogger,
    @Inject(Settings) private readonly settings: Settings,
    @Inject(EventLog) private readonly log: EventLog,
    @Inject(Sessions) private readonly sessions: Sessions,
    @Inject(Signatures) private readonly signatures: Signatures,
  ) {}

  async admitAll(session: Session, calls: ApiCall[]): Promise<(Command | RemitError)[]> {
    const identity = this.sessions.current(session) ?? (await this.sessions.identify(session));
    if (identity.public_key) await this.signatures.prove(calls, identity.public_key);
    const commands = calls.map((call) => this.admitOne(identity, session, call));
    // These refusals depend on the identity's role and key, of which this replica's copy may be stale.
    const mayBeStale = commands.some(
      (each) => each instanceof RemitError && ['FORBIDDEN', 'BAD_SIGNATURE'].includes(each.code),
    );
    if (!mayBeStale) return commands;
    await this.log.catchUp();
    const latest = await this.sessions.identify(session);
    return latest === identity ? commands : calls.map((call) => this.admitOne(latest, session, call));
  }

  /** Delays can carry a receive past the end of its token. Its mail then goes to the next receive. */
  withholdIfExpired(session: Session, { operation }: ApiCall, outcome: Outcome): Outcome {
    const isLate = operation === 'receive' && !outcome.error && !this.sessions.current(session);
    return isLate ? { result: { messages: [] } } : outcome;
  }

  private admitOne(identity: Identity, session: Session, call: ApiCall): Command | RemitError {
    const { operation, idempotencyKey } = call;
    try {
      if (!isOperationName(operation)) throw unknownOperation(operation);
      const { input, body } = admit(operation, call, identity, this.settings.requireSignatures);
      if (identity.reads_bodies === false && showsBodies(operation, input)) {
        const advice = 'It can search, export and prove records with bodies=false.';
        throw new RemitError(
          'FORBIDDEN',
          `${identity.id} may not read what people and agents wrote. ${advice}`,
        );
      }
      endWaitBy(input as { wait?: unknown }, expiryOf(identity, session));
      if (idempotencyKey !== undefined && !label.safeParse(idempotencyKey).success) {
        throw new RemitError(
          invalidCodeOf(operation),
          'Idempotency-Key must be 1 to 200 printable characters.',
        );
      }
      return {
        operation,
        caller: callerOf(identity, session),
        input,
        body,
        idempotencyKey: idempotencyKey && digestOfKey(idempotencyKey),
        // A malformed one is ignored, as the W3C recommendation asks.
        traceparent: call.traceparent && traceparent.safeParse(call.traceparent).data,
      };
    } catch (error) {
      return toRemitError(error, this.logger);
    }
  }
}
