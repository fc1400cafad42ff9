import { encodeAuthorizationResponse, encodeUser, type KeyPair } from '@nats-io/jwt';
import { Inject, Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import type { Msg, NatsConnection } from 'nats';
import type { Identity } from '#domain';
import { EventLog } from '#event-store';
import { pause, repeat } from '#util';
import { ACCOUNTS, createSigner, inboxPrefix, LOGINS, STREAMS, SUBJECTS } from '#protocol';
import { issuerOf, NatsConnections, ProcessControl, ServiceLogger, Settings } from '#service';
import { Api } from '../api/api';
import { Sessions } from '../auth/sessions';
import { kick } from './disconnect';
import { DOOR, QUEUE } from './nats-door';

interface AuthorizationRequest {
  user_nkey: string;
  server_id: { id: string };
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
const SWEEP_MS = 5000;
const MAX_SUBSCRIPTIONS = 1000;

function grantFor({ id, role }: Identity): { account: string; publish: string[]; subscribe: string[] } {
  const inbox = `${inboxPrefix(id)}.>`;
  if (role !== 'auditor') {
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
  /** Disconnects to retry: for each identity, the time before which its connections must be closed. */
  private readonly owed = new Map<string, number>();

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
    this.sessions.onChange((agent) => this.cut(system, agent));
    // A gateway may have died between a change and its kick.
    for (const [agent, at] of this.sessions.cutSince(Date.now() - 2 * LOGIN_SECONDS * 1000))
      this.owed.set(agent, at);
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

  private async cut(system: NatsConnection, agent: string): Promise<void> {
    const at = Date.now();
    await kick(system, agent).catch((error: unknown) => {
      this.owed.set(agent, at);
      throw error;
    });
  }

  private async sweep(system: NatsConnection): Promise<void> {
    for (const [agent, at] of this.owed) {
      await kick(system, agent, at);
      if (this.owed.get(agent) === at) this.owed.delete(agent);
    }
  }

  private async authorize(message: Msg, issuer: KeyPair): Promise<void> {
    // Only the server can publish in this account, so its signature on the request adds nothing.
    const claims = Buffer.from(message.string().split('.')[1] ?? '', 'base64url').toString();
    const { user_nkey, server_id, connect_opts } = (JSON.parse(claims) as { nats: AuthorizationRequest })
      .nats;
    const verdict = await this.identify(connect_opts).then(
      async (identity) => {
        const { account, publish, subscribe } = grantFor(identity);
        const user = { pub: { allow: publish }, sub: { allow: subscribe }, subs: MAX_SUBSCRIPTIONS };
        const exp = Math.round(Date.now() / 1000 + LOGIN_SECONDS * (1 + Math.random()));
        return { jwt: await encodeUser(identity.id, user_nkey, issuer, user, { aud: account, exp }) };
      },
      (error: Error) => ({ error: error.message }),
    );
    message.respond(await encodeAuthorizationResponse(user_nkey, server_id.id, issuer, verdict, {}));
  }

  private async identify({ user = '', pass }: AuthorizationRequest['connect_opts']): Promise<Identity> {
    // Nothing checks this token again, so a replica that lags must not admit it.
    await this.catchUpWithRetries();
    return this.sessions.identify(await this.api.login(DOOR, pass, user));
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
