import { hash } from 'node:crypto';
import { Inject, Injectable } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { notFound } from '#domain';
import { agentId, type AgentView } from '#protocol';
import { ServiceLogger, Settings } from '#service';
import { Api } from '../api/api';
import { Door } from '../http/door';
import { onGone, publicUrlOf, whenGone } from '../http/replies';
import { Sessions } from '../auth/sessions';
import { Artifacts } from '../artifacts/artifacts';
import { callAs } from '../api/call-as';
import { cardOf } from './card';
import { InboxCleaner } from './inbox-cleaner';
import { EventWatches } from '../api/event-watches';
import type { serveJsonRpc } from './json-rpc';
import { TaskWatch } from './task-watch';
import type { A2aRequestContext } from './request-context';
import { servedVersion } from './versions';

/** Room for files that come inline. They become artifacts, and the rest must fit in a message. */
const REQUEST_BYTES = 16 * 1024 ** 2;

/** How long a request whose token has ended may take to send its refusal. */
const LAST_ANSWER_MS = 1000;

function agentIn({ params }: FastifyRequest): string {
  const { id } = params as { id: string };
  if (!agentId.safeParse(id).success) throw notFound('agent', id);
  return id;
}

/** Whether the client's copy is current. An ETag, where it sends one, decides. */
function isFresh({ headers }: FastifyRequest, etag: string, modifiedMs: number): boolean {
  const known = headers['if-none-match'];
  if (known !== undefined) return known === '*' || known.includes(etag);
  return Date.parse(headers['if-modified-since'] ?? '') >= modifiedMs;
}

/** Each agent as a server of the Agent2Agent protocol, in its versions 1.0 and 0.3. */
@Injectable()
export class A2aDoor extends Door {
  private readonly inboxCleaner = new InboxCleaner(this.logger);
  private readonly startedMs = Math.floor(Date.now() / 1000) * 1000;
  /** Loaded with the first request, since A2A's SDK would slow every start. */
  private serveJsonRpc?: typeof serveJsonRpc;

  constructor(
    @Inject(HttpAdapterHost) adapter: HttpAdapterHost,
    @Inject(ServiceLogger) logger: ServiceLogger,
    @Inject(Settings) private readonly settings: Settings,
    @Inject(Api) api: Api,
    @Inject(Sessions) private readonly identities: Sessions,
    @Inject(Artifacts) private readonly artifacts: Artifacts,
    @Inject(EventWatches) private readonly watches: EventWatches,
  ) {
    super('a2a', adapter, logger, api);
  }

  protected route(scope: FastifyInstance): void {
    scope.addContentTypeParser('*', { parseAs: 'buffer' }, (_request, body, done) => done(null, body));
    // Many clients of 0.3 still ask for the name that a card had before it.
    for (const name of ['agent-card.json', 'agent.json'])
      scope.get(`/agents/:id/.well-known/${name}`, (request, reply) => this.card(request, reply));
    for (const path of ['/agents/:id', '/agents/:id/']) {
      scope.post(path, { onRequest: this.login, bodyLimit: REQUEST_BYTES }, (request, reply) =>
        this.serve(request, reply),
      );
    }
  }

  private async card(request: FastifyRequest, reply: FastifyReply): Promise<FastifyReply> {
    const id = agentIn(request);
    let agent: AgentView | undefined;
    if (request.headers.authorization) {
      await this.login(request, reply);
      agent = await callAs(this.api, this.sessionOf(request), 'getAgent', { id });
      if (agent.revoked) throw notFound('agent', id);
    }
    const card = JSON.stringify(
      cardOf(publicUrlOf(this.settings, request), id, agent, servedVersion(request)),
    );
    const etag = `"${hash('sha256', card, 'base64url')}"`;
    // A public card changes only with a restart. The bus does not keep when a profile changed.
    const modifiedMs = agent ? Date.now() : this.startedMs;
    reply.headers({
      etag,
      'last-modified': new Date(modifiedMs).toUTCString(),
      'cache-control': 'private, max-age=60',
      vary: 'authorization, a2a-version',
    });
    if (isFresh(request, etag, modifiedMs)) return reply.code(304).send();
    return reply.type('application/json').send(card);
  }

  private async serve(request: FastifyRequest, reply: FastifyReply): Promise<FastifyReply> {
    this.serveJsonRpc ??= (await import('./json-rpc.js')).serveJsonRpc;
    const session = this.sessionOf(request);
    const { 'remit-signature': signature, traceparent } = request.headers as Record<
      string,
      string | undefined
    >;
    const call: A2aRequestContext['call'] = (operation, params, more) =>
      callAs(this.api, session, operation, params, { traceparent, ...more });
    // An idle stream makes no call that could be refused.
    const cut = (): void =>
      void setTimeout(() => reply.raw.writableEnded || reply.raw.destroy(), LAST_ANSWER_MS);
    onGone(reply, this.identities.watch(session, cut));
    return this.serveJsonRpc(request, reply, {
      agent: agentIn(request),
      caller: await this.identities.identify(session),
      origin: publicUrlOf(this.settings, request),
      version: servedVersion(request),
      signature,
      gone: whenGone(reply),
      call,
      expect: (taskId, watch) =>
        onGone(
          reply,
          this.inboxCleaner.expect(taskId, () => watch.closedQuietly),
        ),
      collect: (tasks) => this.inboxCleaner.collect(session.agent, call, tasks),
      store: (upload) => this.artifacts.store(session, upload),
      watch: (taskId) => this.watches.add(session.agent, ['task_id', taskId], new TaskWatch()),
      logger: this.logger,
    });
  }
}
