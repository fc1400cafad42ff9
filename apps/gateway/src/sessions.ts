import { Inject, Injectable } from '@nestjs/common';
import {
  type Caller,
  type Entry,
  type Identity,
  isActive,
  unauthenticated,
  whoseConnectionsEnd,
  type WithIdentities,
} from '#domain';
import { hashToken, RemitError, unavailable } from '#protocol';
import { type Lifecycle, Runtime, Service } from '#service';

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
export class Sessions implements Lifecycle {
  private readonly cutters: ((agent: string) => Promise<void> | void)[] = [];
  private readonly cuts = new Set<Promise<unknown>>();

  constructor(
    @Inject(Runtime) private readonly runtime: Runtime,
    @Inject(Service) private readonly directory: Service,
  ) {}

  start(): void {
    this.directory.host?.onBatch((batch) => {
      if (batch.service === 'policy') for (const entry of batch.entries) this.notice(entry as Entry);
    });
  }

  stop(): void {}

  async authenticate(door: string, token: string | undefined): Promise<Session> {
    if (!token)
      throw new RemitError(
        'UNAUTHENTICATED',
        'No token was given. Over HTTP, send Authorization: Bearer TOKEN.',
      );
    const tokenSha256 = hashToken(token);
    const identity = await this.surely(() => this.holderOf(tokenSha256));
    return { door, agent: identity.id, tokenSha256 };
  }

  /** The active identity that has this token, as far as this replica knows. */
  holderOf(tokenSha256: string): Identity | undefined {
    const [found] = this.directory.host?.state.identities.where('token', tokenSha256) ?? [];
    return isActive(found) ? found : undefined;
  }

  /** The session's identity, unless its proof no longer holds. */
  current({ agent, tokenSha256 }: Session): Identity | undefined {
    const identity = this.identities.get(agent);
    return isActive(identity) && (tokenSha256 ?? identity.token_sha256) === identity.token_sha256
      ? identity
      : undefined;
  }

  identify(session: Session): Promise<Identity> {
    return this.surely(() => this.current(session));
  }

  /** `cut` ends those of an identity's connections that may no longer stand. */
  onChange(cut: (agent: string) => Promise<void> | void): void {
    this.cutters.push(cut);
  }

  /** The identities whose connections were to be cut at some time after `since`, and when. */
  cutSince(since: number): [agent: string, at: number][] {
    return [...this.identities.values()].flatMap(({ id, cut_at = 0 }) =>
      cut_at > since ? [[id, cut_at]] : [],
    );
  }

  /** Resolves once this gateway knows every change made so far, and has acted on it. It never fails. */
  async settled(): Promise<void> {
    await this.runtime.log.tryCatchUp();
    await Promise.all(this.cuts);
  }

  private get identities(): WithIdentities['identities'] {
    const { host } = this.directory;
    if (!host) throw unavailable('The gateway is starting.');
    return host.state.identities;
  }

  /** Refuses only after reading to the log's end, since the identity may be newer than this replica knows. */
  private async surely(find: () => Identity | undefined): Promise<Identity> {
    const identity = find() ?? (await this.runtime.log.catchUp().then(find));
    if (!identity) throw unauthenticated();
    return identity;
  }

  private notice({ event }: Entry): void {
    const agent = whoseConnectionsEnd(event);
    if (agent === undefined) return;
    const cutting = Promise.all(this.cutters.map(async (cut) => cut(agent)))
      .catch((err: unknown) => this.runtime.logger.error({ err, agent }, 'connections were not cut'))
      .finally(() => this.cuts.delete(cutting));
    this.cuts.add(cutting);
  }
}
