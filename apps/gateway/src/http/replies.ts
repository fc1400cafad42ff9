import type { Socket } from 'node:net';
import { type ArgumentsHost, Catch, type ExceptionFilter, NotFoundException } from '@nestjs/common';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { FILE_PAGE } from '#protocol/file-pages';
import { type AuditFilePage, ERROR_STATUS, type Outcome, quote } from '#protocol';
import { bodyText } from '../api/raw-json';

export const bearerToken = ({ headers }: Pick<FastifyRequest, 'headers'>): string | undefined =>
  /^Bearer +(\S+)$/i.exec(headers.authorization ?? '')?.[1];

/** The gateway's address as this client reaches it. */
export const publicUrlOf = (
  { publicUrl }: { publicUrl?: string },
  { protocol, host }: FastifyRequest,
): string => publicUrl?.replace(/\/+$/, '') ?? `${protocol}://${host}`;

const endsBySocket = new WeakMap<Socket, Set<() => void>>();

function endsOn(socket: Socket): Set<() => void> {
  const known = endsBySocket.get(socket);
  if (known) return known;
  const ends = new Set<() => void>();
  endsBySocket.set(socket, ends);
  socket.once('close', () => ends.forEach((end) => end()));
  return ends;
}

/** Calls `listener` once, when the client goes away or has been answered. */
export function onGone({ raw, request }: FastifyReply, listener: () => void): void {
  const { socket } = request.raw;
  if (raw.destroyed || socket.destroyed) return queueMicrotask(listener);
  // A pipelined request whose turn has not come is never told that its socket has closed.
  const ends = endsOn(socket);
  const end = (): void => void (ends.delete(end) && listener());
  ends.add(end);
  raw.once('close', end);
}

/** Without a reason, each abort would make an exception and capture its stack. */
const GONE = new Error('The caller has gone.');

export function whenGone(reply: FastifyReply): AbortSignal {
  const gone = new AbortController();
  onGone(reply, () => gone.abort(GONE));
  return gone.signal;
}

export function answer(reply: FastifyReply, outcome: Outcome, status = 200): FastifyReply {
  const { error } = outcome;
  if (error?.retry_after_ms) reply.header('retry-after', Math.ceil(error.retry_after_ms / 1000));
  if (error?.code === 'UNAUTHENTICATED' && !reply.hasHeader('www-authenticate'))
    reply.header('www-authenticate', 'Bearer');
  return reply
    .code(error ? ERROR_STATUS[error.code] : status)
    .header('content-type', 'application/json; charset=utf-8')
    .header('cache-control', 'no-store')
    .send(bodyText(outcome));
}

export const wantsLines = (operation: string, { headers }: FastifyRequest): boolean =>
  headers.accept === FILE_PAGE.type && FILE_PAGE.operations.some((name) => name === operation);

export function answerWithLines(
  reply: FastifyReply,
  { text, done, total, next }: AuditFilePage,
): FastifyReply {
  const { headers } = FILE_PAGE;
  if (next !== null) reply.header(headers.next, next);
  return reply
    .headers({ [headers.done]: done, [headers.total]: total })
    .header('content-type', `${FILE_PAGE.type}; charset=utf-8`)
    .header('cache-control', 'no-store')
    .send(Buffer.from(text));
}

@Catch(NotFoundException)
export class UnknownRouteFilter implements ExceptionFilter {
  catch(_exception: NotFoundException, host: ArgumentsHost): void {
    const { method, url } = host.switchToHttp().getRequest<FastifyRequest>();
    const message = `There is no ${method} ${quote(url.split('?')[0] ?? '')}. /openapi.json lists what there is.`;
    answer(host.switchToHttp().getResponse(), { error: { code: 'NOT_FOUND', message } });
  }
}
