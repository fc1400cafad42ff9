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
import { TaskWatch } from './task-watch';
import type { A2aRequestContext } from './request-context';

/** Room for files that come inline. They become artifacts, and the rest must fit in a message. */
const REQUEST_BYTES = 16 * 1024 ** 2;

/** How long a request whose token has ended may take to send its refusal. */
const LAST_ANSWER_MS = 1000;

function agentIn({ params }: FastifyRequest): string {
  const { id } = params as { id: string };
  if (!agentId.safeParse(id).success) throw notFound('agent', id);
  return id;
}

/** Each agent as a server of the Agent2Agent protocol, version 1.0. */
@Injectable()
export class A2aDoor extends Door {
  private readonly inboxCleaner = new InboxCleaner(this.logger);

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
    scope.get('/agents/:id/.well-known/agent-card.json', (request, reply) => this.card(request, reply));
    for (const path of ['/agents/:id', '/agents/:id/']) {
      scope.post(path, { onRequest: this.login, bodyLimit: REQUEST_BYTES }, (request, reply) =>
        this.serve(request, reply),
      );
    }
  }

  private async card(request: FastifyRequest, reply: FastifyReply): Promise<object> {
    const id = agentIn(request);
    let agent: AgentView | undefined;
    if (request.headers.authorization) {
      await this.login(request, reply);
      agent = await callAs(this.api, this.sessionOf(request), 'getAgent', { id });
      if (agent.revoked) throw notFound('agent', id);
    }
    reply.header('vary', 'authorization').header('cache-control', 'private, max-age=60');
    return cardOf(publicUrlOf(this.settings, request), id, agent);
  }

  private async serve(request: FastifyRequest, reply: FastifyReply): Promise<FastifyReply> {
    const { serveJsonRpc } = await import('./json-rpc.js');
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
    return serveJsonRpc(request, reply, {
      agent: agentIn(request),
      caller: await this.identities.identify(session),
      origin: publicUrlOf(this.settings, request),
      signature,
      gone: whenGone(reply),
      call,
      collect: (tasks) => this.inboxCleaner.collect(session.agent, call, tasks),
      store: (upload) => this.artifacts.store(session, upload),
      watch: (taskId) => this.watches.add(session.agent, ['task_id', taskId], new TaskWatch()),
      logger: this.logger,
    });
  }
}
