import { type BeforeApplicationShutdown, Inject, Injectable } from '@nestjs/common';
import type { Command, Origin, Request } from '#domain';
import { EventLog, toRemitError } from '#event-store';
import { type ErrorBody, isOperationName, type Outcome, RemitError, unavailable } from '#protocol';
import { ServiceLogger } from '#service';
import { pause } from '#util';
import { Admission } from './admission';
import { IdentityLimits, REQUEST_BYTES } from './identity-limits';
import { CommandExecutor } from './command-executor';
import { RefusalPace } from './refusal-pace';
import { RequestMetrics } from './request-metrics';
import { AccessLog, type Refusal, targetOf } from './access-log';
import { ClientAddresses } from '../auth/client-addresses';
import { LoginRefused, type Session, Sessions } from '../auth/sessions';

/** One operation as a door hands it in. */
export interface ApiCall extends Request {
  operation: string;
  idempotencyKey?: string;
  traceparent?: string;
  /** Aborts when the caller has gone. Made on demand, since only waits need it. */
  gone?: () => AbortSignal;
}

const DRAIN_MS = 5000;

/** Every door leads here, so each operation has the same rules and errors through all of them. */
@Injectable()
export class Api implements BeforeApplicationShutdown {
  private open = true;
  private readonly refusalPace = new RefusalPace();
  private running = 0;
  private onIdle?: () => void;

  constructor(
    @Inject(ServiceLogger) private readonly logger: ServiceLogger,
    @Inject(EventLog) private readonly log: EventLog,
    @Inject(CommandExecutor) private readonly executor: CommandExecutor,
    @Inject(Sessions) private readonly sessions: Sessions,
    @Inject(AccessLog) private readonly accessLog: AccessLog,
    @Inject(RequestMetrics) private readonly requestMetrics: RequestMetrics,
    @Inject(Admission) private readonly admission: Admission,
    @Inject(IdentityLimits) readonly limits: IdentityLimits,
    @Inject(ClientAddresses) readonly addresses: ClientAddresses,
  ) {}

  /** After the doors have closed, and before the HTTP server does. */
  async beforeApplicationShutdown(): Promise<void> {
    this.open = false;
    if (this.running === 0) return;
    await new Promise<void>((resolve) => {
      this.onIdle = resolve;
      setTimeout(resolve, DRAIN_MS).unref();
    });
  }

  /** Throws the refusal, once it is on record. `claimed` is who the caller says it is, at doors that ask. */
  async login(origin: Origin, token: string | undefined, claimed?: string): Promise<Session> {
    try {
      this.assertOpen();
      const session = await this.sessions.authenticate(origin, token);
      const { agent, login } = session;
      if ((claimed ?? agent) !== agent)
        throw new LoginRefused({ agent, login }, 'The token is not that of the agent named.');
      await this.accessLog.loggedIn(session);
      return session;
    } catch (error) {
      const owner = error instanceof LoginRefused ? error.owner : undefined;
      throw RemitError.from(await this.refuse({ ...origin, ...owner }, 'login', error));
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
    this.requestMetrics.answered(session.door, calls, outcomes, performance.now() - start);
    if (--this.running === 0) this.onIdle?.();
    return outcomes;
  }

  private async settle(session: Session, calls: ApiCall[]): Promise<Outcome[]> {
    const { unanswered } = this.limits;
    let release: (() => void) | undefined;
    try {
      unanswered.assertRoom(session.agent);
      const bytes = calls.reduce((sum, { text = '' }) => sum + text.length, REQUEST_BYTES);
      release = unanswered.hold(session.agent, bytes);
      this.assertOpen();
      const commands = await this.admission.admitAll(session, calls);
      const outcomes = (await this.executor.execute(commands, calls, session)).map((outcome, i) =>
        this.admission.withholdIfExpired(session, calls[i] as ApiCall, outcome),
      );
      const records = commands
        .map((command, i) =>
          outcomes[i]?.error ? undefined : this.accessLog.answered(session, command as Command),
        )
        .filter((record) => record !== undefined);
      if (records.length > 0) await Promise.all(records);
      if (!outcomes.some(({ error }) => error)) return outcomes;
      const reviewed = await Promise.all(
        outcomes.map((outcome, i) => this.review(session, calls[i] as ApiCall, commands[i], outcome)),
      );
      await this.paceRefusals(session, calls, reviewed);
      return reviewed;
    } catch (cause) {
      const error = await this.refuse(session, calls[0]?.operation ?? '', cause);
      return calls.map(() => ({ error }));
    } finally {
      release?.();
    }
  }

  /** Puts a refusal on record. Doors call it for what never became a call. */
  async refuse(
    origin: Origin,
    operation: string,
    cause: unknown,
    about?: Pick<Refusal, 'task_id' | 'target'>,
  ): Promise<ErrorBody> {
    const error = toRemitError(cause, this.logger).toJSON();
    const { code, message } = error;
    this.requestMetrics.refused(code);
    if (code !== 'UNAVAILABLE') {
      const name = isOperationName(operation) || operation === 'login' ? operation : 'unknown';
      await this.accessLog.refused(origin, { operation: name, code, message, ...about });
    }
    return error;
  }

  /** An outage is not the caller's doing, so UNAVAILABLE is never held back. */
  private async paceRefusals({ agent }: Session, calls: ApiCall[], outcomes: Outcome[]): Promise<void> {
    const refused = calls.filter((_, i) => (outcomes[i]?.error?.code ?? 'UNAVAILABLE') !== 'UNAVAILABLE');
    if (refused.length === 0) return;
    const delayMs = this.refusalPace.delayMs(
      agent,
      refused.map(({ text = '' }) => text.length),
      Date.now(),
    );
    if (delayMs > 0) await pause(delayMs);
  }

  private assertOpen(): void {
    if (!this.open) throw unavailable('This gateway is stopping.');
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
      await this.log.tryCatchUp();
      if (this.sessions.current(session))
        return { error: unavailable('The identity has just changed.').toJSON() };
    }
    const input = (command instanceof RemitError ? {} : command?.input) as {
      task_id?: string;
      task?: { id: string };
      escalation?: { task_id?: string };
    };
    const task_id = input.task_id ?? input.task?.id ?? input.escalation?.task_id;
    const about = task_id === undefined ? { target: targetOf(input) } : { task_id };
    return { error: await this.refuse(session, call.operation, RemitError.from(outcome.error), about) };
  }
}
