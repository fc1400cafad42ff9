import { Inject, Injectable } from '@nestjs/common';
import type { Command, CommandOf } from '#domain';
import { toRemitError } from '#event-store';
import {
  isRead,
  isTransient,
  type OperationName,
  operations,
  type Outcome,
  type Output,
  RemitError,
  unwrap,
} from '#protocol';
import { ServiceLogger } from '#service';
import { IdentityLimits } from './identity-limits';
import type { Session } from '../auth/sessions';
import type { ApiCall } from './api';
import { LongPolls } from './long-polls';
import { RawJson, resultText } from './raw-json';
import { Services } from './services';

/** For an operation that takes more than passing it on to its service. */
export type Handler<Name extends OperationName = never> = (
  command: CommandOf<Name>,
  call: ApiCall,
  session: Session,
) => Promise<unknown>;

export type Handlers<Names extends OperationName> = { [Name in Names]: Handler<Name> };

/** For one that is passed on with its neighbours, and whose reply then needs more. It is called before that. */
export type PostHandler<Name extends OperationName = never> = (
  command: CommandOf<Name>,
  reply: Promise<Output<Name>>,
) => Promise<unknown>;

const reads = ({ operation }: Command): boolean => isRead(operations[operation as OperationName]);

/** Sends admitted commands to their services, or to the gateway's own handlers. */
@Injectable()
export class CommandExecutor {
  private readonly handlers = new Map<string, Handler>();
  private readonly postHandlers = new Map<string, PostHandler>();

  constructor(
    @Inject(ServiceLogger) private readonly logger: ServiceLogger,
    @Inject(Services) private readonly services: Services,
    @Inject(IdentityLimits) private readonly limits: IdentityLimits,
    @Inject(LongPolls) private readonly longPolls: LongPolls,
  ) {}

  handle<Name extends OperationName>(operation: Name, handler: Handler<Name>): void {
    this.handlers.set(operation, handler);
  }

  follow<Name extends OperationName>(operation: Name, postHandler: PostHandler<Name>): void {
    this.postHandlers.set(operation, postHandler);
  }

  /** Neighbours that go straight to the same service go there as one request. */
  async execute(commands: (Command | RemitError)[], calls: ApiCall[], session: Session): Promise<Outcome[]> {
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
            (this.handlers.get(next.operation) as Handler)(
              next as Command<never>,
              calls[start] as ApiCall,
              session,
            ),
          ),
        );
      else if (reads(next)) {
        const read = (): Promise<unknown> => this.read(next, commands.length > 1 ? releases : undefined);
        outcomes.push(await this.outcomeOf(this.longPolls.read(next, read, calls[start]?.gone)));
      } else {
        let end = start + 1;
        while (destination(commands[end]) === destination(next)) end++;
        outcomes.push(...(await this.forward(commands.slice(start, end) as Command[])));
      }
    }
    for (const release of releases) release();
    return outcomes;
  }

  /** With `releases`, the answer waits for the rest of a batch, and counts as unread meanwhile. */
  private read(command: Command, releases?: (() => void)[]): Promise<unknown> {
    const { id } = command.caller;
    return this.limits.limitRead(id, async () => {
      const result = unwrap((await this.forward([command]))[0] as Outcome);
      if (!releases) return result;
      const text = resultText(result);
      releases.push(this.limits.unread.hold(id, text.length));
      return new RawJson(text);
    });
  }

  private forward(commands: Command[]): Promise<Outcome[]> {
    const { service } = operations[commands[0]?.operation as OperationName];
    const answered = this.services.get(service).call(commands);
    if (!commands.some(({ operation }) => this.postHandlers.has(operation))) return answered;
    return Promise.all(
      commands.map((command, i) => {
        const reply = answered.then((outcomes) => unwrap(outcomes[i] as Outcome<never>));
        return this.outcomeOf(
          this.postHandlers.get(command.operation)?.(command as Command<never>, reply) ?? reply,
        );
      }),
    );
  }

  private outcomeOf(work: Promise<unknown>): Promise<Outcome> {
    return work.then(
      (result) => ({ result }),
      (error: unknown) => ({ error: toRemitError(error, this.logger).toJSON() }),
    );
  }
}
