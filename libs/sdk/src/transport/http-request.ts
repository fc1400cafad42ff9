import http from 'node:http';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { type ErrorBody, RemitError } from '#protocol/errors';
import { parseJson } from '#protocol/json';
import type { LiveCredentials } from '../credentials';
import { currentToken } from '../tokens';

type Target = Pick<LiveCredentials, 'url' | 'token'>;

export interface HttpRequest {
  headers?: Record<string, string | number>;
  /** With a body the method is POST, and else GET. */
  body?: string | Uint8Array | AsyncIterable<Uint8Array>;
  /** How long the connection may stay silent. */
  timeoutMs: number;
}

export const unreachable = (url: string, cause: NodeJS.ErrnoException): RemitError =>
  new RemitError(
    'UNAVAILABLE',
    `Cannot reach the bus at ${url} (${cause.message || cause.code}). Check the url, and that the bus is running.`,
  );

/** One attempt at a request. It resolves to a successful response, and throws any other as a `RemitError`. */
export async function request(
  target: Target,
  path: string,
  sent: HttpRequest,
): Promise<http.IncomingMessage> {
  const response = await send(target.url + path, await currentToken(target.token), sent).catch(
    (error: Error) => {
      throw unreachable(target.url, error);
    },
  );
  if ((response.statusCode as number) < 300) return response;
  const { error } = ((await readJson(target, response)) ?? {}) as { error?: ErrorBody };
  throw error?.code ? RemitError.from(error) : notTheBus(target, response);
}

export const requestJson = async (target: Target, path: string, sent: HttpRequest): Promise<unknown> =>
  readJson(target, await request(target, path, sent));

export async function readBytes(target: Target, response: http.IncomingMessage): Promise<Buffer> {
  const chunks = await response.toArray().catch((error: Error) => {
    throw unreachable(target.url, error);
  });
  return Buffer.concat(chunks as Buffer[]);
}

function send(
  url: string,
  token: string,
  { headers, body, timeoutMs }: HttpRequest,
): Promise<http.IncomingMessage> {
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- TLS is slow to load, and often not needed
  const transport = url.startsWith('https:') ? (require('node:https') as typeof http) : http;
  return new Promise((resolve, reject) => {
    const outgoing = transport.request(url, {
      method: body === undefined ? 'GET' : 'POST',
      headers: { ...headers, ...(token && { authorization: `Bearer ${token}` }) },
      timeout: timeoutMs,
    });
    outgoing.on('error', reject).on('response', (response) => {
      // The bus reads no more of an upload that it has refused, so sending the rest would hang.
      resolve(response.on('end', () => outgoing.writableFinished || outgoing.destroy()));
    });
    outgoing.on('timeout', () => outgoing.destroy(new Error('no answer in time')));
    if (typeof body === 'object' && Symbol.asyncIterator in body) pipeline(body, outgoing).catch(reject);
    else outgoing.end(body);
  });
}

/** For an answer that the bus cannot have given, such as a proxy's error page. */
export const notTheBus = ({ url }: Target, { statusCode }: http.IncomingMessage): RemitError =>
  unreachable(url, new Error(`something else answered with HTTP ${statusCode}`));

async function readJson(target: Target, response: http.IncomingMessage): Promise<unknown> {
  try {
    return parseJson(await text(response));
  } catch (error) {
    throw error instanceof SyntaxError
      ? notTheBus(target, response)
      : unreachable(target.url, error as Error);
  }
}
