import { Readable } from 'node:stream';
import { A2A_CONTENT_TYPE } from '@a2a-js/sdk';
import { isV1JsonRpcMethod } from '@a2a-js/sdk/compat/v0_3';
import { A2A_ERROR_CODE, ContentTypeNotSupportedError, VersionNotSupportedError } from '@a2a-js/sdk/errors';
import { JsonRpcTransportHandler, ServerCallContext } from '@a2a-js/sdk/server';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { z } from 'zod';
import { decodeText, ERROR_STATUS, parseJson, quote, stringifyJson } from '#protocol';
import { malformed, type RpcError, toRpcError } from './errors';
import { handleLegacy } from './legacy-transport';
import { RequestHandler } from './request-handler';
import type { A2aRequestContext } from './request-context';
import { A2A_VERSIONS, type A2aVersion, askedVersion } from './versions';

const KEEP_ALIVE_MS = 15_000;
const JSON_TYPE = /^application\/(a2a\+)?json\s*(;|$)/i;

const envelope = z.looseObject({
  jsonrpc: z.literal('2.0'),
  method: z.string().min(1),
  id: z.union([z.string(), z.int(), z.null()]).default(null),
});
type Id = z.infer<typeof envelope>['id'];

const failure = (id: Id, error: RpcError): object => ({ jsonrpc: '2.0', id, error });
const event = (data: unknown): string => `data: ${stringifyJson(data)}\n\n`;

function assertVersion(asked: string, served: A2aVersion, method: string): void {
  if (asked !== served)
    throw new VersionNotSupportedError(
      `Version ${quote(asked)} of A2A is not supported. Send the header A2A-Version with ${A2A_VERSIONS.join(' or ')}.`,
    );
  if (served === '0.3' && isV1JsonRpcMethod(method))
    throw new VersionNotSupportedError(
      `${method} is not a method of A2A 0.3. Send the header A2A-Version: 1.0.`,
    );
}

/** Answers one JSON-RPC request. The SDK's transport reads and writes the protocol's types. */
export async function serveJsonRpc(
  request: FastifyRequest,
  reply: FastifyReply,
  requestContext: A2aRequestContext,
): Promise<FastifyReply> {
  const type = request.headers.accept?.includes(A2A_CONTENT_TYPE) ? A2A_CONTENT_TYPE : 'application/json';
  const send = (body: object): FastifyReply => reply.type(type).send(stringifyJson(body));
  const { version, logger } = requestContext;
  reply.header('cache-control', 'no-store').header('a2a-version', version);
  if (!JSON_TYPE.test(request.headers['content-type'] ?? '')) {
    const message = `Content-Type must be application/json or ${A2A_CONTENT_TYPE}.`;
    return send(failure(null, toRpcError(new ContentTypeNotSupportedError(message), logger).error));
  }

  let json: unknown;
  try {
    json = parseJson(decodeText(request.body as Buffer, 'INVALID_REQUEST').trimStart());
  } catch {
    return send(
      failure(null, { code: A2A_ERROR_CODE.PARSE_ERROR, message: 'The body is not JSON in UTF-8.' }),
    );
  }
  const { data: call } = envelope.safeParse(json);
  if (!call) {
    const message = 'The body must be one JSON-RPC 2.0 request, with jsonrpc, id, method and params.';
    return send(failure(null, { code: A2A_ERROR_CODE.INVALID_REQUEST, message }));
  }

  try {
    assertVersion(askedVersion(request), version, call.method);
    const handler = new RequestHandler(requestContext);
    const context = new ServerCallContext({ requestedVersion: version });
    const asked = { params: {}, ...call };
    const answer = await (version === '0.3'
      ? handleLegacy(handler, asked, context)
      : new JsonRpcTransportHandler(handler).handle(asked, context));
    // The transport keeps only the message of an error that is not A2A's.
    if (handler.failure) throw handler.failure;
    // With no failure in the handler, this one came from reading the params.
    if ((answer as { error?: RpcError }).error?.code === A2A_ERROR_CODE.INTERNAL_ERROR)
      throw malformed(`The params do not have the shape that ${quote(call.method)} takes.`);
    if (!(Symbol.asyncIterator in answer)) return send(answer);
    // A refusal comes before the first event, and so gets a plain answer.
    const stream = answer as AsyncGenerator<unknown>;
    const first = await stream.next();
    return reply
      .headers({ 'content-type': 'text/event-stream', 'x-accel-buffering': 'no' })
      .send(Readable.from(events(call.id, first.value, stream, requestContext), { objectMode: false }));
  } catch (cause) {
    const { error, refusal } = toRpcError(cause, logger);
    if (refusal) reply.code(ERROR_STATUS[refusal.code]);
    if (refusal?.retry_after_ms) reply.header('retry-after', Math.ceil(refusal.retry_after_ms / 1000));
    return send(failure(call.id, error));
  }
}

/** Server-sent events, with a comment now and then so that no proxy ends a quiet stream. */
async function* events(
  id: Id,
  first: unknown,
  rest: AsyncGenerator<unknown>,
  { logger }: A2aRequestContext,
): AsyncGenerator<string> {
  try {
    yield event(first);
    for (let next = rest.next(); ;) {
      let timer: NodeJS.Timeout | undefined;
      const quiet = new Promise<undefined>(
        (resolve) => (timer = setTimeout(resolve, KEEP_ALIVE_MS, undefined)),
      );
      const step = await Promise.race([next, quiet]).finally(() => clearTimeout(timer));
      if (step?.done) return;
      yield step ? event(step.value) : ':\n\n';
      if (step) next = rest.next();
    }
  } catch (cause) {
    yield event(failure(id, toRpcError(cause, logger).error));
  } finally {
    await rest.return(undefined);
  }
}
