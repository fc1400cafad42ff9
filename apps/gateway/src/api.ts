import { Inject, Injectable } from '@nestjs/common';
import { admit, type Command, type Identity, invalidCodeOf, type Request } from '#domain';
import { digestOfKey, toRemitError } from '#event-store';
import {
  type ErrorBody,
  isOperationName,
  isRead,
  isTransient,
  label,
  type Message,
  nearest,
  type OperationName,
  operations,
  type Outcome,
  quote,
  RemitError,
  traceparent,
  unavailable,
  unwrap,
} from '#protocol';
import { type Lifecycle, Runtime } from '#service';
import { Allowances, REQUEST_BYTES } from './allowances';
import { Meter } from './meter';
import { cutToOutline } from './outline';
import { RawJson, resultText } from './raw-json';
import { Refusals } from './refusals';
import { Services } from './services';
import { callerOf, type Session, Sessions } from './sessions';
import { Signatures } from './signatures';

/** One operation as a door hands it in. */
export interface ApiCall extends Request {
  operation: string;
  idempotencyKey?: string;
  traceparent?: string;
  /** Aborts when the caller has gone. Made on demand, since only waits need it. */
  gone?: () => AbortSignal;
}

/** For an operation that takes more than passing it on to its service. */
export type Handler = (command: Command<never>, call: ApiCall) => Promise<unknown>;

/** For one that is passed on with its neighbours, and whose reply then needs more. It is called before that. */
export type Sequel = (command: Command<never>, reply: Promise<never>) => Promise<unknown>;

const DRAIN_MS = 5000;

/** Every door leads here, so each operation has the same rules and errors through all of them. */
@Injectable()
export class Api implements Lifecycle {
  private readonly handlers = new Map<string, Handler>();
  private readonly sequels = new Map<string, Sequel>();
  private open = false;
  private running = 0;
  private onIdle?: () => void;

  constructor(
    @Inject(Runtime) private readonly runtime: Runtime,
    @Inject(Services) private readonly services: Services,
    @Inject(Sessions) private readonly sessions: Sessions,
    @Inject(Refusals) private readonly refusals: Refusals,
    @Inject(Meter) private readonly meter: Meter,
    @Inject(Signatures) private readonly signatures: Signatures,
    @Inject(Allowances) readonly allowances: Allowances,
  ) {}

  start(): void {
    this.open = true;
  }

  async stop(): Promise<void> {
    this.open = false;
    if (this.running === 0) return;
    await new Promise<void>((resolve) => {
      this.onIdle = resolve;
      setTimeout(resolve, DRAIN_MS).unref();
    });
  }

  handle(operation: OperationName, handler: Handler): void {
    this.handlers.set(operation, handler);
  }

  follow(operation: OperationName, sequel: Sequel): void {
    this.sequels.set(operation, sequel);
  }

  /** Throws the refusal, once it is on record. `claimed` is who the caller says it is, at doors that ask. */
  async login(door: string, token: string | undefined, claimed?: string): Promise<Session> {
    try {
      this.assertOpen();
      const session = await this.sessions.authenticate(door, token);
      if ((claimed ?? session.agent) === session.agent) return session;
      throw new RemitError('UNAUTHENTICATED', 'The token is not that of the agent named.');
    } catch (error) {
      throw RemitError.from(await this.refuse({ door }, 'login', error));
    }
  }

  async call(session: Session, call: ApiCall): Promise<Outcome> {
    return (await this.run(session, [call]))[0] as Outcome;
  }

  /** Runs one caller's calls in order. After a transient refusal the rest are refused alike. It never throws. */
  async run(session: Session, calls: ApiCall[]): Promise<Outcome[]> {
    this.running++;
    const start = performance.now();
    const outcomes = await this.settle(session, calls);
    this.meter.answered(session.door, calls, outcomes, performance.now() - start);
    if (--this.running === 0) this.onIdle?.();
    return outcomes;
  }

  private async settle(session: Session, calls: ApiCall[]): Promise<Outcome[]> {
    const { unanswered } = this.allowances;
    let release: (() => void) | undefined;
    try {
      unanswered.assertRoom(session.agent);
      const bytes = calls.reduce((sum, { text = '' }) => sum + text.length, REQUEST_BYTES);
      release = unanswered.hold(session.agent, bytes);
      const commands = await this.admitAll(session, calls);
      const outcomes = await this.execute(commands, calls);
      if (!outcomes.some(({ error }) => error)) return outcomes;
      return await Promise.all(
        outcomes.map((outcome, i) => this.review(session, calls[i] as ApiCall, commands[i], outcome)),
      );
    } catch (cause) {
      const error = await this.refuse(session, calls[0]?.operation ?? '', cause);
      return calls.map(() => ({ error }));
    } finally {
      release?.();
    }
  }

  /** Puts a refusal on record. Doors call it for what never became a call. */
  async refuse(
    { door, agent }: Pick<Session, 'door'> & Partial<Session>,
    operation: string,
    cause: unknown,
    task_id?: string,
  ): Promise<ErrorBody> {
    const error = toRemitError(cause, this.runtime.logger).toJSON();
    const { code, message } = error;
    this.meter.refused(code);
    if (code !== 'UNAVAILABLE') {
      const name = isOperationName(operation) || operation === 'login' ? operation : 'unknown';
      await this.refusals.record({ agent, door, operation: name, code, message, task_id });
    }
    return error;
  }

  private assertOpen(): void {
    if (!this.open) throw unavailable('This gateway is starting or stopping.');
  }

  private async admitAll(session: Session, calls: ApiCall[]): Promise<(Command | RemitError)[]> {
    this.assertOpen();
    const identity = this.sessions.current(session) ?? (await this.sessions.identify(session));
    if (identity.public_key) await this.signatures.prove(calls, identity.public_key);
    const commands = calls.map((call) => this.admitOne(identity, session, call));
    // These rest on the identity's role and key, which may just have changed.
    const doubtful = commands.some(
      (each) => each instanceof RemitError && ['FORBIDDEN', 'BAD_SIGNATURE'].includes(each.code),
    );
    if (!doubtful) return commands;
    await this.runtime.log.catchUp();
    const latest = await this.sessions.identify(session);
    return latest === identity ? commands : calls.map((call) => this.admitOne(latest, session, call));
  }

  private admitOne(identity: Identity, session: Session, call: ApiCall): Command | RemitError {
    const { operation, idempotencyKey } = call;
    try {
      if (!isOperationName(operation)) throw unknownOperation(operation);
      const { input, body } = admit(operation, call, identity, this.runtime.settings.requireSignatures);
      if (idempotencyKey !== undefined && !label.safeParse(idempotencyKey).success) {
        throw new RemitError(
          invalidCodeOf(operation),
          'Idempotency-Key must be 1 to 200 printable characters.',
        );
      }
      if (operation === 'send') cutToOutline(input as Message);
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
      return toRemitError(error, this.runtime.logger);
    }
  }

  /** Neighbours that go straight to the same service go there as one request. */
  private async execute(commands: (Command | RemitError)[], calls: ApiCall[]): Promise<Outcome[]> {
    const outcomes: Outcome[] = [];
    const releases: (() => void)[] = [];
    const destination = (each: Command | RemitError | undefined): string | undefined =>
      !each || each instanceof RemitError || this.handlers.has(each.operation) || reads(each)
        ? undefined
        : operations[each.operation as OperationName].service;
    while (outcomes.length < commands.length) {
      const start = outcomes.length;
      const [last, next] = [outcomes.at(-1), commands[start] as Command | RemitError];
      if (last?.error && isTransient(last.error.code)) outcomes.push(last);
      else if (next instanceof RemitError) outcomes.push({ error: next.toJSON() });
      else if (this.handlers.has(next.operation))
        outcomes.push(
          await this.outcomeOf(
            (this.handlers.get(next.operation) as Handler)(next as Command<never>, calls[start] as ApiCall),
          ),
        );
      else if (reads(next))
        outcomes.push(await this.outcomeOf(this.read(next, commands.length > 1 ? releases : undefined)));
      else {
        let end = start + 1;
        while (destination(commands[end]) === destination(next)) end++;
        outcomes.push(...(await this.passOn(commands.slice(start, end) as Command[])));
      }
    }
    for (const release of releases) release();
    return outcomes;
  }

  /** With `releases`, the answer waits for the rest of a batch, and counts as unread meanwhile. */
  private read(command: Command, releases?: (() => void)[]): Promise<unknown> {
    const { id } = command.caller;
    return this.allowances.inTurn(id, async () => {
      const result = unwrap((await this.passOn([command]))[0] as Outcome);
      if (!releases) return result;
      const text = resultText(result);
      releases.push(this.allowances.unread.hold(id, text.length));
      return new RawJson(text);
    });
  }

  private passOn(commands: Command[]): Promise<Outcome[]> {
    const { service } = operations[commands[0]?.operation as OperationName];
    const answered = this.services.get(service).call(commands);
    if (!commands.some(({ operation }) => this.sequels.has(operation))) return answered;
    return Promise.all(
      commands.map((command, i) => {
        const reply = answered.then((outcomes) => unwrap(outcomes[i] as Outcome<never>));
        return this.outcomeOf(
          this.sequels.get(command.operation)?.(command as Command<never>, reply) ?? reply,
        );
      }),
    );
  }

  private outcomeOf(work: Promise<unknown>): Promise<Outcome> {
    return work.then(
      (result) => ({ result }),
      (error: unknown) => ({ error: toRemitError(error, this.runtime.logger).toJSON() }),
    );
  }

  private async review(
    session: Session,
    call: ApiCall,
    command: Command | RemitError | undefined,
    outcome: Outcome,
  ): Promise<Outcome> {
    if (!outcome.error) return outcome;
    if (outcome.error.code === 'UNAUTHENTICATED') {
      // The service knew of a newer key or role than this gateway did, but the token may still be good.
      await this.runtime.log.tryCatchUp();
      if (this.sessions.current(session))
        return { error: unavailable('The identity has just changed.').toJSON() };
    }
    const input = (command instanceof RemitError ? {} : command?.input) as {
      task_id?: string;
      task?: { id: string };
    };
    const task_id = input.task_id ?? input.task?.id;
    return { error: await this.refuse(session, call.operation, RemitError.from(outcome.error), task_id) };
  }
}

const reads = ({ operation }: Command): boolean => isRead(operations[operation as OperationName]);

function unknownOperation(name: string): RemitError {
  const near = nearest(name, Object.keys(operations));
  const way = near ? `Did you mean ${near}?` : '/openapi.json lists them by operationId.';
  return new RemitError('NOT_FOUND', `There is no operation ${quote(name)}. ${way}`);
}
