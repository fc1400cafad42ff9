import { Inject, Injectable } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { invalidCodeOf } from '#domain';
import {
  type AuditFilePage,
  decodeText,
  isOperationName,
  type Operation,
  operations,
  quote,
  RemitError,
  tooLarge,
} from '#protocol';
import { ServiceLogger, Settings } from '#service';
import { Api } from '../api/api';
import type { Session } from '../auth/sessions';
import { Door } from './door';
import { jsonSchemaOf, openApiDocument, takesQuery } from './openapi';
import { answer, whenGone, answerWithLines, wantsLines } from './replies';

const BODY_TIMEOUT_MS = 10_000;

type Fields = Record<string, unknown>;

/** Beside a body, a query would be input that is neither signed nor stored. */
function refuseQuery(query: Fields): Fields {
  const [name] = Object.keys(query);
  if (name === undefined) return query;
  throw new RemitError(
    'INVALID_REQUEST',
    `This operation takes no query. Put ${quote(name)} in the JSON body.`,
  );
}

/** In a query everything is text, so it is read as the type that the operation declares. */
function queryReader(operation: Operation): (query: Fields) => Fields {
  if (!takesQuery(operation)) return refuseQuery;
  const { properties = {} } = jsonSchemaOf(operation.input, 'input');
  const typeOf = (name: string): unknown => {
    const schema = Object.hasOwn(properties, name) ? properties[name] : undefined;
    return typeof schema === 'object' ? (schema.type ?? schema.anyOf?.[0]?.type) : undefined;
  };
  const read = (text: unknown, type: unknown): unknown => {
    if (type === 'boolean') return { true: true, 1: true, false: false, 0: false }[text as 'true'] ?? text;
    return (type === 'integer' || type === 'number') && Number.isFinite(Number(text)) ? Number(text) : text;
  };
  return (query) =>
    Object.fromEntries(
      Object.entries(query)
        .filter(([, text]) => text !== '')
        .map(([name, text]) => [name, read(text, typeOf(name))]),
    );
}

@Injectable()
export class HttpDoor extends Door {
  constructor(
    @Inject(HttpAdapterHost) adapter: HttpAdapterHost,
    @Inject(ServiceLogger) logger: ServiceLogger,
    @Inject(Settings) private readonly settings: Settings,
    @Inject(Api) api: Api,
  ) {
    super('http', adapter, logger, api);
  }

  override onModuleInit(): Promise<void> {
    let document: object | undefined;
    this.server.get('/openapi.json', () => (document ??= openApiDocument(this.settings.publicUrl)));
    return super.onModuleInit();
  }

  protected route(scope: FastifyInstance): void {
    // Whatever the content type says: a signature is over the exact bytes, and `curl -d` says it is a form.
    scope.addContentTypeParser('*', { parseAs: 'buffer' }, (_request, body, done) => done(null, body));
    scope.addHook('onRequest', this.login);
    scope.addHook('onRequest', (request, reply, done) => {
      if (!request.raw.complete) this.hurry(request, reply);
      done();
    });

    for (const [name, operation] of Object.entries<Operation>(operations)) {
      const readQuery = queryReader(operation);
      scope.route({
        method: operation.method,
        url: operation.path,
        exposeHeadRoute: false,
        config: { operation: name },
        handler: (request, reply) =>
          this.serve(
            name,
            { ...readQuery(request.query as Fields), ...(request.params as Fields) },
            request,
            reply,
          ),
      });
    }
    scope.post<{ Params: { operation: string } }>('/api/v1/call/:operation', (request, reply) =>
      this.serve(request.params.operation, undefined, request, reply),
    );
  }

  private async serve(
    operation: string,
    params: Fields | undefined,
    request: FastifyRequest,
    reply: FastifyReply,
  ): Promise<FastifyReply> {
    const headers = request.headers as Record<string, string | undefined>;
    const outcome = await this.api.call(this.sessionOf(request), {
      operation,
      params,
      text: request.body ? decodeText(request.body as Buffer, invalidCodeOf(operation)) : undefined,
      signature: headers['remit-signature'],
      idempotencyKey: headers['idempotency-key'],
      traceparent: headers.traceparent,
      gone: () => whenGone(reply),
    });
    if (!outcome.error && wantsLines(operation, request))
      return answerWithLines(reply, outcome.result as AuditFilePage);
    return answer(
      reply,
      outcome,
      isOperationName(operation) ? (operations[operation] as Operation).status : undefined,
    );
  }

  /** Ends a request whose body does not come. */
  private hurry({ raw }: FastifyRequest, reply: FastifyReply): void {
    const timer = setTimeout(() => {
      if (raw.complete || reply.sent) return;
      const message = `The body did not arrive within ${BODY_TIMEOUT_MS / 1000} s. Check Content-Length.`;
      answer(reply.header('connection', 'close'), { error: { code: 'INVALID_REQUEST', message } });
    }, BODY_TIMEOUT_MS);
    raw.once('close', () => clearTimeout(timer));
  }

  protected override tooLarge(): RemitError {
    return tooLarge();
  }

  protected override record(error: RemitError, request: FastifyRequest, session?: Session): Promise<unknown> {
    const { operation = '' } = { ...request.routeOptions.config, ...(request.params as object) } as {
      operation?: string;
    };
    return this.api.refuse(session ?? this.callOrigin(request), operation, error);
  }
}
