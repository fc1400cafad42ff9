import { Inject, Injectable, type OnModuleInit } from '@nestjs/common';
import {
  type Caller,
  type Entry,
  type Identity,
  isActive,
  type ServiceHost,
  unauthenticated,
  identityToDisconnect,
} from '#domain';
import { EventLog, Host } from '#event-store';
import { hashToken, RemitError } from '#protocol';
import { ServiceLogger } from '#service';

/** Someone who has proved who they are. Each call checks that the proof still holds. */
export interface Session {
  door: string;
  agent: string;
  /** Absent where NATS has checked the token. */
  tokenSha256?: string;
  instance?: string;
}

export function callerOf(
  { id, role, generation }: Identity,
  { instance }: Pick<Session, 'instance'>,
): Caller {
  return { id, role, generation, instance };
}

/** Turns tokens into sessions, and tells the doors when an identity's credentials have changed. */
@Injectable()
export class Sessions implements OnModuleInit {
  private readonly cutters: ((agent: string) => Promise<void> | void)[] = [];
  private readonly cuts = new Set<Promise<unknown>>();

  constructor(
    @Inject(ServiceLogger) private readonly logger: ServiceLogger,
    @Inject(EventLog) private readonly log: EventLog,
    @Inject(Host) private readonly host: ServiceHost,
  ) {}

  onModuleInit(): void {
    this.host.onBatch((batch) => {
      if (batch.service === 'policy') for (const entry of batch.entries) this.notice(entry as Entry);
    });
  }

  async authenticate(door: string, token: string | undefined): Promise<Session> {
    if (!token)
      throw new RemitError(
        'UNAUTHENTICATED',
        'No token was given. Over HTTP, send Authorization: Bearer TOKEN.',
      );
    const tokenSha256 = hashToken(token);
    const identity = await this.findOrCatchUp(() => this.holderOf(tokenSha256));
    return { door, agent: identity.id, tokenSha256 };
  }

  /** The active identity that has this token, as far as this replica knows. */
  holderOf(tokenSha256: string): Identity | undefined {
    const [found] = this.host.state.identities.where('token', tokenSha256);
    return isActive(found) ? found : undefined;
  }

  /** The session's identity, unless its proof no longer holds. */
  current({ agent, tokenSha256 }: Session): Identity | undefined {
    const identity = this.host.state.identities.get(agent);
    return isActive(identity) && (tokenSha256 ?? identity.token_sha256) === identity.token_sha256
      ? identity
      : undefined;
  }

  identify(session: Session): Promise<Identity> {
    return this.findOrCatchUp(() => this.current(session));
  }

  /** `cut` ends those of an identity's connections that may no longer stand. */
  onChange(cut: (agent: string) => Promise<void> | void): void {
    this.cutters.push(cut);
  }

  /** The identities whose connections were to be cut at some time after `since`, and when. */
  cutSince(since: number): [agent: string, at: number][] {
    return [...this.host.state.identities.values()].flatMap(({ id, disconnect_before = 0 }) =>
      disconnect_before > since ? [[id, disconnect_before]] : [],
    );
  }

  /** Resolves once this gateway knows every change made so far, and has acted on it. It never fails. */
  async settled(): Promise<void> {
    await this.log.tryCatchUp();
    await Promise.all(this.cuts);
  }

  /** Refuses only after reading to the log's end, since the identity may be newer than this replica knows. */
  private async findOrCatchUp(find: () => Identity | undefined): Promise<Identity> {
    const identity = find() ?? (await this.log.catchUp().then(find));
    if (!identity) throw unauthenticated();
    return identity;
  }

  private notice({ event }: Entry): void {
    const agent = identityToDisconnect(event);
    if (agent === undefined) return;
    const cutting = Promise.all(this.cutters.map(async (cut) => cut(agent)))
      .catch((err: unknown) => this.logger.error({ err, agent }, 'connections were not cut'))
      .finally(() => this.cuts.delete(cutting));
    this.cuts.add(cutting);
  }
}
