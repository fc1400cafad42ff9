import { randomUUID } from 'node:crypto';
import { Inject, Injectable } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import type { BusAccess } from '#mcp';
import { decodeText, LIMITS, quote, readObject, RemitError } from '#protocol';
import { leavePool, type PoolMember } from '#protocol/inbox-peek';
import { ProcessControl, ServiceLogger, Settings } from '#service';
import { pause } from '#util';
import type { Session } from '../auth/sessions';
import { Api } from '../api/api';
import { Door } from '../http/door';
import { publicUrlOf, whenGone } from '../http/replies';
import { Artifacts } from '../artifacts/artifacts';
import { callAs } from '../api/call-as';

/** OAuth 2.0 Protected Resource Metadata (RFC 9728), by which a client finds where to get a token. */
const METADATA_PATH = '/.well-known/oauth-protected-resource';
const LOOPBACK = /^https?:\/\/(localhost|127\.0\.0\.1|\[::1\])(:\d+)?$/;
const SESSION_HEADER = 'mcp-session-id';
/** Shorter than the usual idle timeout of a proxy. */
const KEEP_ALIVE_MS = 15_000;
/** More than a message may have, so that a call that is too large or deep gets a tool error, which the model can read. */
const REQUEST_LIMITS = { bodyBytes: 2 * LIMITS.bodyBytes, nesting: 2 * LIMITS.nesting };

/** A session is only a name for an instance. No gateway is sure to outlive it, so none extends its leases. */
function memberOf({ headers, query }: FastifyRequest): PoolMember | undefined {
  const name = (query as { instance?: unknown }).instance ?? headers[SESSION_HEADER];
  return typeof name === 'string' ? { instance: `mcp-${name}`, untimed: true } : undefined;
}

/** The MCP tools over streamable HTTP. Each request gets a server of its own, so any replica can answer it. */
@Injectable()
export class McpDoor extends Door {
  constructor(
    @Inject(HttpAdapterHost) adapter: HttpAdapterHost,
    @Inject(ServiceLogger) logger: ServiceLogger,
    @Inject(Settings) private readonly settings: Settings,
    @Inject(Api) api: Api,
    @Inject(Artifacts) private readonly artifacts: Artifacts,
    @Inject(ProcessControl) private readonly control: ProcessControl,
  ) {
    super('mcp', adapter, logger, api);
  }

  protected route(scope: FastifyInstance): void {
    scope.addContentTypeParser('*', { parseAs: 'buffer' }, (_request, body, done) => done(null, body));
    for (const path of this.authorizationServers.length > 0 ? [METADATA_PATH, `${METADATA_PATH}/mcp`] : []) {
      scope.get(path, (request) => ({
        resource: `${publicUrlOf(this.settings, request)}/mcp`,
        resource_name: 'Remit',
        authorization_servers: this.authorizationServers,
        bearer_methods_supported: ['header'],
      }));
    }
    scope.route({
      method: ['POST', 'GET', 'DELETE'],
      url: '/mcp',
      bodyLimit: REQUEST_LIMITS.bodyBytes,
      onRequest: async (request, reply) => {
        this.checkOrigin(request);
        await this.login(request, reply).catch((error: RemitError) => {
          if (error.code === 'UNAUTHENTICATED' && this.authorizationServers.length > 0)
            reply.header(
              'www-authenticate',
              `Bearer resource_metadata="${publicUrlOf(this.settings, request)}${METADATA_PATH}/mcp"`,
            );
          throw error;
        });
      },
      handler: (request, reply) => this.serve(request, reply),
    });
  }

  protected override bufferedBytes(request: FastifyRequest): number {
    return request.headers['transfer-encoding'] ? REQUEST_LIMITS.bodyBytes : super.bufferedBytes(request);
  }

  protected override tooLarge(): RemitError {
    const advice = 'Send less: a summary, and where the rest can be found.';
    return new RemitError('TOO_LARGE', `The request is over ${REQUEST_LIMITS.bodyBytes} bytes. ${advice}`);
  }

  /** Clients take the first, so the one with which people sign in leads. */
  private get authorizationServers(): string[] {
    const issuers = (this.settings.jwtIssuers ?? []).toSorted(
      (a, b) => Number(!a.client_id) - Number(!b.client_id),
    );
    return [...new Set(issuers.map(({ issuer }) => issuer))];
  }

  /** Host is no guide here: a page that has rebound its own name to this address sets both. */
  private checkOrigin({ headers: { origin } }: FastifyRequest): void {
    const { publicUrl } = this.settings;
    if (origin === undefined || LOOPBACK.test(origin) || (publicUrl && origin === new URL(publicUrl).origin))
      return;
    throw new RemitError(
      'FORBIDDEN',
      `A page at ${quote(origin)} may not use /mcp. Only loopback and REMIT_PUBLIC_URL may.`,
    );
  }

  private async serve(request: FastifyRequest, reply: FastifyReply): Promise<void> {
    const { serveHttp } = await import('#mcp');
    const text = request.body ? decodeText(request.body as Buffer, 'INVALID_REQUEST') : undefined;
    const body = text === undefined ? undefined : readObject(text, 'INVALID_REQUEST', REQUEST_LIMITS);
    const session = this.sessionOf(request);
    const gone = whenGone(reply);
    const member = memberOf(request);
    if (member && request.method !== 'POST') return this.serveSession(session, member, reply, gone);
    if (body?.method === 'initialize') reply.raw.setHeader(SESSION_HEADER, randomUUID());
    const bus: BusAccess = {
      call: (operation, params, options) =>
        callAs(this.api, session, operation, params, { ...options, gone: () => gone }),
      member,
      download: async (sha256) => (await this.artifacts.open(session, sha256)).content,
    };
    reply.hijack();
    await serveHttp(bus, request.raw, reply.raw, body);
  }

  /** A session ends with a DELETE, or when its client closes the event stream that it opened with a GET. */
  private async serveSession(
    session: Session,
    member: PoolMember,
    reply: FastifyReply,
    gone: AbortSignal,
  ): Promise<void> {
    const leave = (): Promise<void> =>
      leavePool((operation, params) => callAs(this.api, session, operation, params), member);
    if (reply.request.method === 'DELETE') return leave().then(() => void reply.code(204).send());
    const { raw } = reply.hijack();
    const stopping = this.control.signal;
    const end = (): void => void raw.end();
    stopping.addEventListener('abort', end);
    raw.writeHead(200, {
      'content-type': 'text/event-stream',
      'cache-control': 'no-store',
      'x-accel-buffering': 'no',
    });
    while (!gone.aborted && !stopping.aborted) {
      raw.write(':\n\n');
      await pause(KEEP_ALIVE_MS, gone);
    }
    stopping.removeEventListener('abort', end);
    // The client of a gateway that stops goes on at another, and keeps its task.
    if (stopping.aborted) return end();
    await leave().catch((err: unknown) =>
      this.logger.warn({ err }, "an MCP session's task was not given back"),
    );
  }
}
