import { encodeAuthorizationResponse, encodeUser, type KeyPair } from '@nats-io/jwt';
import { Inject, Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import type { Msg, NatsConnection } from 'nats';
import type { Identity } from '#domain';
import { EventLog } from '#event-store';
import { pause, repeat } from '#util';
import { ACCOUNTS, createSigner, inboxPrefix, LOGINS, STREAMS, SUBJECTS } from '#protocol';
import { issuerOf, NatsConnections, ProcessControl, ServiceLogger, Settings } from '#service';
import { Api } from '../api/api';
import { expiryOf, type Session, Sessions } from '../auth/sessions';
import { kick } from './disconnect';
import { DOOR, QUEUE } from './nats-door';

interface AuthorizationRequest {
  user_nkey: string;
  server_id: { id: string };
  client_info: { host: string };
  connect_opts: { user?: string; pass?: string };
}

/**
 * If a disconnect request is lost, the login still expires after one to two of these, and the client must log
 * in again.
 */
const LOGIN_SECONDS = 3600;
/** NATS waits five seconds for the verdict on a login. */
const LOGIN_TIMEOUT_MS = 4000;
const LOGIN_RETRY_MS = 100;
const SWEEP_MS = 250;
const KICK_RETRY_MS = 5000;
const MAX_SUBSCRIPTIONS = 1000;

/** Closes those of an identity's connections that were made up to `madeBy`. */
interface Kick {
  agent: string;
  madeBy: number;
  dueAt: number;
}

function grantFor({ id, role, team }: Identity): { account: string; publish: string[]; subscribe: string[] } {
  const inbox = `${inboxPrefix(id)}.>`;
  // The audit stream has every team's records, so a team's auditor reads through the API.
  if (role !== 'auditor' || team) {
    return {
      account: ACCOUNTS.agents,
      publish: [SUBJECTS.api(id, '*'), SUBJECTS.dropBox(id)],
      subscribe: [inbox],
    };
  }
  const readOnlyApis = [
    'INFO',
    'STREAM.NAMES',
    'STREAM.LIST',
    `STREAM.INFO.${STREAMS.audit}`,
    `STREAM.MSG.GET.${STREAMS.audit}`,
  ];
  return {
    account: ACCOUNTS.audit,
    publish: [
      ...[...readOnlyApis, 'CONSUMER.>'].map((subject) => `$JS.API.${subject}`),
      '$JS.ACK.>',
      '$JS.FC.>',
    ],
    subscribe: [inbox, '_INBOX.>'],
  };
}

/** The JWT library's own signing blocks for tens of milliseconds, but it takes any key pair. */
function fastIssuer(issuerKey: string): KeyPair {
  const [publicKey, sign] = [issuerOf(issuerKey), createSigner(issuerKey)];
  const issuer: Pick<KeyPair, 'getPublicKey' | 'getPrivateKey' | 'sign'> = {
    getPublicKey: () => publicKey,
    getPrivateKey: () => new Uint8Array(),
    sign: (claims) => Buffer.from(sign(Buffer.from(claims).toString()), 'base64'),
  };
  return issuer as KeyPair;
}

/** Lets identities in to NATS by answering its auth callout, and throws them out when their token ends. */
@Injectable()
export class NatsLogins implements OnApplicationBootstrap, OnModuleDestroy {
  private callout?: NatsConnection;
  private system?: NatsConnection;
  /** Kicks that are not yet due, or may not have happened. */
  private readonly pendingKicks = new Set<Kick>();

  constructor(
    @Inject(EventLog) private readonly log: EventLog,
    @Inject(ProcessControl) private readonly control: ProcessControl,
    @Inject(NatsConnections) private readonly connections: NatsConnections,
    @Inject(Settings) private readonly settings: Settings,
    @Inject(ServiceLogger) private readonly logger: ServiceLogger,
    @Inject(Api) private readonly api: Api,
    @Inject(Sessions) private readonly sessions: Sessions,
  ) {}

  /** After the NATS door has subscribed, so that whoever is let in gets answers. */
  async onApplicationBootstrap(): Promise<void> {
    const { settings, logger } = this;
    if (!settings.natsIssuerKey)
      return logger.warn({}, 'REMIT_NATS_ISSUER_KEY is not set, so the NATS door is shut');
    const issuer = fastIssuer(settings.natsIssuerKey);
    const system = (this.system = await this.connections.connect(LOGINS.gatewaySystem));
    this.sessions.onChange((identity, at) => this.disconnect(system, identity, at));
    // A gateway may have died between a change and its kick.
    for (const identity of this.sessions.identities()) this.scheduleKicks(identity);
    const report = (err: unknown): void => logger.warn({ err }, 'NATS connections are still to be cut');
    void repeat(SWEEP_MS, this.control.signal, () => this.sweep(system), report);
    this.callout = await this.connections.connect(LOGINS.gatewayAuth);
    this.callout.subscribe('$SYS.REQ.USER.AUTH', {
      queue: QUEUE,
      callback: (error, message) => {
        // Not the error's message, which could quote the request and so a token.
        if (!error)
          this.authorize(message, issuer).catch(({ name }: Error) =>
            logger.warn({ err: name }, 'a NATS login was not answered'),
          );
      },
    });
    await this.callout.flush();
  }

  async onModuleDestroy(): Promise<void> {
    await this.connections.disconnect(this.callout);
    await this.connections.disconnect(this.system);
  }

  private async disconnect(system: NatsConnection, identity: Identity, changedAt: number): Promise<void> {
    this.scheduleKicks(identity);
    if (identity.disconnect_before === changedAt) await kick(system, identity.id);
  }

  /** A connection made with a replaced token after its rotation was given that token's expiry at login. */
  private scheduleKicks({ id: agent, disconnect_before = 0, replaced_tokens = [] }: Identity): void {
    const now = Date.now();
    const kicks = [
      { agent, madeBy: disconnect_before, dueAt: now },
      ...replaced_tokens.map(({ replaced_at, expires_at }) => ({
        agent,
        madeBy: replaced_at,
        dueAt: expires_at,
      })),
    ];
    // Past this, every such login has ended by itself.
    const isNeeded = ({ madeBy, dueAt }: Kick): boolean =>
      Math.max(dueAt, now) < madeBy + 2 * LOGIN_SECONDS * 1000;
    for (const each of kicks.filter(isNeeded)) this.pendingKicks.add(each);
  }

  private async sweep(system: NatsConnection): Promise<void> {
    for (const pending of this.pendingKicks) {
      if (pending.dueAt > Date.now()) continue;
      pending.dueAt = Date.now() + KICK_RETRY_MS;
      await kick(system, pending.agent, pending.madeBy);
      this.pendingKicks.delete(pending);
    }
  }

  private async authorize(message: Msg, issuer: KeyPair): Promise<void> {
    // Only the server can publish in this account, so its signature on the request adds nothing.
    const claims = Buffer.from(message.string().split('.')[1] ?? '', 'base64url').toString();
    const request = (JSON.parse(claims) as { nats: AuthorizationRequest }).nats;
    const { user_nkey, server_id } = request;
    const verdict = await this.identify(request).then(
      async ([identity, session]) => {
        const { account, publish, subscribe } = grantFor(identity);
        const user = { pub: { allow: publish }, sub: { allow: subscribe }, subs: MAX_SUBSCRIPTIONS };
        const latest = Date.now() / 1000 + LOGIN_SECONDS * (1 + Math.random());
        const exp = Math.floor(Math.min(latest, expiryOf(identity, session) / 1000));
        return { jwt: await encodeUser(identity.id, user_nkey, issuer, user, { aud: account, exp }) };
      },
      (error: Error) => ({ error: error.message }),
    );
    message.respond(await encodeAuthorizationResponse(user_nkey, server_id.id, issuer, verdict, {}));
  }

  private async identify({
    connect_opts: { user = '', pass },
    client_info,
  }: AuthorizationRequest): Promise<[Identity, Session]> {
    // Nothing checks this token again, so a replica that lags must not admit it.
    await this.catchUpWithRetries();
    const session = await this.api.login({ door: DOOR, address: client_info.host }, pass, user);
    return [await this.sessions.identify(session), session];
  }

  /** A stock client gives up for good at its second refusal in a row, and clients log in just as NATS elects. */
  private async catchUpWithRetries(): Promise<void> {
    const until = performance.now() + LOGIN_TIMEOUT_MS;
    for (;;) {
      try {
        return await this.log.catchUp();
      } catch (error) {
        if (performance.now() > until) throw error;
        await pause(LOGIN_RETRY_MS);
      }
    }
  }
}
