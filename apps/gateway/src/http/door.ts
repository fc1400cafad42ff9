import type { OnModuleInit } from '@nestjs/common';
import type { HttpAdapterHost } from '@nestjs/core';
import type { FastifyError, FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import type { Origin } from '#domain';
import type { Logger } from '#util';
import { toRemitError } from '#event-store';
import { type ErrorBody, LIMITS, RemitError } from '#protocol';
import { LARGE_ANSWER_BYTES, ByteBudget, REQUEST_BYTES } from '../api/identity-limits';
import type { Api } from '../api/api';
import type { Session } from '../auth/sessions';
import { answer, bearerToken, onGone } from './replies';

/** A client that sends or takes nothing of a body for this long is dropped. */
export const STALL_MS = 60_000;

/** What the doors over HTTP have in common: routes of their own, the bearer token and the form of an error. */
export abstract class Door implements OnModuleInit {
  private readonly sessions = new WeakMap<FastifyRequest, Session>();
  private readonly open = new ByteBudget('open requests');

  protected constructor(
    protected readonly name: string,
    private readonly adapter: HttpAdapterHost,
    protected readonly logger: Logger,
    protected readonly api: Api,
  ) {}

  protected abstract route(scope: FastifyInstance): void;

  protected get server(): FastifyInstance {
    return this.adapter.httpAdapter.getInstance<FastifyInstance>();
  }

  async onModuleInit(): Promise<void> {
    await this.server.register((scope, _options, done) => {
      scope.removeAllContentTypeParsers();
      scope.setErrorHandler(async (error: FastifyError, request, reply) =>
        answer(reply, { error: await this.explain(error, request) }),
      );
      scope.addHook('onSend', (request, reply, payload, next) => {
        if (typeof payload === 'string') this.holdAnswer(request, reply, payload.length);
        next();
      });
      this.route(scope);
      done();
    });
  }

  /** For `onRequest`, so that a body is read only if its sender is logged in and within its limits. */
  protected readonly login = async (request: FastifyRequest, reply: FastifyReply): Promise<void> => {
    const session = await this.api.login(this.callOrigin(request), bearerToken(request));
    this.sessions.set(request, session);
    this.open.assertRoom(session.agent);
    onGone(reply, this.open.hold(session.agent, REQUEST_BYTES + this.bufferedBytes(request)));
  };

  /** How much of its body a request keeps in memory. One of unknown length counts as a full message. */
  protected bufferedBytes({ headers, routeOptions: { bodyLimit } }: FastifyRequest): number {
    const declared = headers['transfer-encoding'] ? LIMITS.bodyBytes : Number(headers['content-length'] ?? 0);
    return Math.min(declared, bodyLimit);
  }

  protected callOrigin({ raw }: FastifyRequest): Origin {
    return { door: this.name, address: this.api.addresses.of(raw) };
  }

  protected sessionOf(request: FastifyRequest): Session {
    return this.sessions.get(request) as Session;
  }

  protected tooLarge(): RemitError {
    const advice = 'Store the large part with POST /api/v1/artifacts and send its url.';
    return new RemitError('TOO_LARGE', `The request is too large. ${advice}`);
  }

  /** Puts a refusal on record, for a door whose routes throw only what `Api` has not seen. */
  protected record?(error: RemitError, request: FastifyRequest, session?: Session): Promise<unknown>;

  private holdAnswer(request: FastifyRequest, reply: FastifyReply, bytes: number): void {
    const session = this.sessions.get(request);
    if (!session || bytes < LARGE_ANSWER_BYTES) return;
    onGone(reply, this.api.limits.unread.hold(session.agent, bytes));
    reply.raw.setTimeout(STALL_MS);
  }

  private async explain(cause: FastifyError, request: FastifyRequest): Promise<ErrorBody> {
    const session = this.sessions.get(request);
    const error = this.translate(cause);
    // With no session, an error of ours is a failed login, which is on record already.
    if (session || !(cause instanceof RemitError)) await this.record?.(error, request, session);
    return error.toJSON();
  }

  private translate(cause: FastifyError): RemitError {
    if (cause.statusCode === 413) return this.tooLarge();
    if (cause.statusCode && cause.statusCode < 500)
      return new RemitError('INVALID_REQUEST', `${cause.message}.`);
    return toRemitError(cause, this.logger);
  }
}
