import { Inject, Injectable, type OnModuleInit } from '@nestjs/common';
import {
  type Caller,
  type Entry,
  type Identity,
  identityToDisconnect,
  isActive,
  loginKey,
  type Origin,
  type ServiceHost,
  tokenExpiry,
  unauthenticated,
} from '#domain';
import { EventLog, Host } from '#event-store';
import { hashToken, quote, RemitError } from '#protocol';
import { ServiceLogger } from '#service';
import type { Directory } from './directory';
import { JwtVerifier, looksLikeJwt } from './jwt-verifier';

/** An authenticated caller. Each call checks that its token still works. */
export interface Session extends Origin {
  agent: string;
  /** Absent for a JWT, and where NATS has checked the token. */
  tokenSha256?: string;
  jwtExpiresAt?: number;
  instance?: string;
}

type Credential = Pick<Session, 'tokenSha256' | 'login' | 'jwtExpiresAt'>;

/** A refusal whose record names the token's owner, though the caller is not told who that is. */
export class LoginRefused extends RemitError {
  constructor(
    readonly owner: Pick<Origin, 'agent' | 'login'>,
    message = unauthenticated().message,
  ) {
    super('UNAUTHENTICATED', message);
  }
}

/** Node's timers overflow at 24.8 days. */
const MAX_TIMER_MS = 2 ** 31 - 1;

export function callerOf(
  { id, role, team, generation }: Identity,
  { instance }: Pick<Session, 'instance'>,
): Caller {
  return { id, role, team: team ?? undefined, generation, instance };
}

/** When a credential stops working for this identity: Infinity if never, and 0 if it is not the identity's. */
export function expiryOf(identity: Identity, { tokenSha256, login, jwtExpiresAt = 0 }: Credential): number {
  if (login) return identity.login && loginKey(identity.login) === loginKey(login) ? jwtExpiresAt : 0;
  return tokenSha256 === undefined ? Infinity : tokenExpiry(identity, tokenSha256);
}

const accepts = (identity: Identity | undefined, credential: Credential): identity is Identity =>
  isActive(identity) && expiryOf(identity, credential) > Date.now();

function refusalOf(
  owner: Identity | undefined,
  { login, jwtExpiresAt = Infinity }: Credential,
): LoginRefused {
  const known = { agent: owner?.id, login };
  if (jwtExpiresAt <= Date.now()) return new LoginRefused(known, 'The JWT has expired.');
  if (!login || owner) return new LoginRefused(known);
  const whose = `the subject ${quote(login.subject)} of ${quote(login.issuer)}`;
  return new LoginRefused(known, `No identity has ${whose} as its login. An admin can add one.`);
}

/** Turns tokens into sessions, and tells the doors when a session has ended. */
@Injectable()
export class Sessions implements OnModuleInit {
  private readonly listeners: ((identity: Identity, at: number) => Promise<void>)[] = [];
  private readonly notifications = new Set<Promise<unknown>>();
  private readonly watchers = new Map<string, Set<() => void>>();

  constructor(
    @Inject(ServiceLogger) private readonly logger: ServiceLogger,
    @Inject(EventLog) private readonly log: EventLog,
    @Inject(Host) private readonly host: ServiceHost<Directory>,
    @Inject(JwtVerifier) private readonly jwts: JwtVerifier,
  ) {}

  onModuleInit(): void {
    this.host.onBatch((batch) => {
      if (batch.service === 'policy') for (const entry of batch.entries) this.notify(entry as Entry);
    });
  }

  async authenticate(origin: Origin, token: string | undefined): Promise<Session> {
    if (!token)
      throw new RemitError(
        'UNAUTHENTICATED',
        'No token was given. Over HTTP, send Authorization: Bearer TOKEN.',
      );
    const credential = await this.credentialOf(token);
    let owner = this.ownerOf(credential);
    if (!accepts(owner, credential)) {
      // The identity may be newer than this replica knows.
      await this.log.catchUp();
      owner = this.ownerOf(credential);
      if (!accepts(owner, credential)) throw refusalOf(owner, credential);
    }
    return { door: origin.door, address: origin.address, agent: owner.id, ...credential };
  }

  /** The identity for which this token works, as far as this replica knows. It records and throws nothing. */
  async holderOf(token: string): Promise<Identity | undefined> {
    const credential = await this.credentialOf(token).catch(() => undefined);
    const owner = credential && this.ownerOf(credential);
    return credential && accepts(owner, credential) ? owner : undefined;
  }

  /** The session's identity, unless its token no longer works. */
  current(session: Session): Identity | undefined {
    const identity = this.host.state.identities.get(session.agent);
    return accepts(identity, session) ? identity : undefined;
  }

  /** Refuses only after reading to the log's end. */
  async identify(session: Session): Promise<Identity> {
    const identity = this.current(session) ?? (await this.log.catchUp().then(() => this.current(session)));
    if (!identity) throw unauthenticated();
    return identity;
  }

  /** Calls `onEnd` once the session's token no longer works. Returns the function that stops watching. */
  watch(session: Session, onEnd: () => void): () => void {
    const checks = this.watchers.get(session.agent) ?? new Set();
    let timer: NodeJS.Timeout | undefined;
    const stop = (): void => {
      clearTimeout(timer);
      if (checks.delete(check) && checks.size === 0) this.watchers.delete(session.agent);
    };
    const check = (): void => {
      clearTimeout(timer);
      const identity = this.current(session);
      if (identity) {
        const leftMs = expiryOf(identity, session) - Date.now();
        timer = setTimeout(check, Math.min(leftMs, MAX_TIMER_MS)).unref();
      } else {
        stop();
        onEnd();
      }
    };
    this.watchers.set(session.agent, checks.add(check));
    check();
    return stop;
  }

  /** For connections that another server holds. `listener` closes those that the change has ended. */
  onChange(listener: (identity: Identity, at: number) => Promise<void>): void {
    this.listeners.push(listener);
  }

  identities(): Iterable<Identity> {
    return this.host.state.identities.values();
  }

  /** Resolves once this gateway knows every change made so far, and has acted on it. It never fails. */
  async settled(): Promise<void> {
    await this.log.tryCatchUp();
    await Promise.all(this.notifications);
  }

  private async credentialOf(token: string): Promise<Credential> {
    const tokenSha256 = hashToken(token);
    if (!looksLikeJwt(token) || this.ownerOf({ tokenSha256 })) return { tokenSha256 };
    const { login, expiresAt } = await this.jwts.verify(token, tokenSha256);
    return { login, jwtExpiresAt: expiresAt };
  }

  private ownerOf({ login, tokenSha256 = '' }: Credential): Identity | undefined {
    const { identities, replacedTokens } = this.host.state;
    const [owner] = login
      ? identities.where('login', loginKey(login))
      : identities.where('token', tokenSha256);
    return owner ?? identities.get(replacedTokens.get(tokenSha256) ?? '');
  }

  private notify({ event, at }: Entry): void {
    const agent = identityToDisconnect(event);
    const identity = agent && this.host.state.identities.get(agent);
    if (!identity) return;
    for (const check of this.watchers.get(agent) ?? []) check();
    const notification = Promise.all(this.listeners.map((listener) => listener(identity, at)))
      .catch((err: unknown) => this.logger.error({ err, agent }, 'connections were not cut'))
      .finally(() => this.notifications.delete(notification));
    this.notifications.add(notification);
  }
}
