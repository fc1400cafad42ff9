/* eslint-disable @typescript-eslint/no-require-imports -- TLS and libsodium load only for those who use them */
import { randomUUID } from 'node:crypto';
import http from 'node:http';
import type { Message, OperationName, Output, Params } from '#protocol';
import { type ErrorBody, isTransient, type Outcome, RemitError } from '#protocol/errors';
import { parseJson, stringifyJson } from '#protocol/json';
import type * as Signing from '#protocol/signatures';
import { backoffMs, isSigned } from './calls';
import type { Credentials } from '../credentials';

export interface HttpOptions {
  /** How long an unreachable bus or a transient refusal is retried. Default: 10 s. */
  retryMs?: number;
  /** How long one request may stay silent, beyond any `wait` that it asks for. Default: 20 s. */
  timeoutMs?: number;
}

export interface CallOptions {
  /** Makes a write harmless to repeat from another process. Default: a new one, kept across retries. */
  idempotencyKey?: string;
}

/** Calls the bus one request at a time. It suits scripts; an agent that stays up is better served by `connect`. */
export class HttpClient {
  private id?: string;
  private signer?: Signing.Signer;

  constructor(
    readonly credentials: Credentials,
    private readonly options: HttpOptions = {},
  ) {
    this.id = credentials.id;
  }

  async identity(): Promise<string> {
    return (this.id ??= (await this.call('whoami', {})).agent.id);
  }

  async call<Name extends OperationName>(
    operation: Name,
    params: Params<Name>,
    { idempotencyKey = randomUUID() }: CallOptions = {},
  ): Promise<Output<Name>> {
    const body = stringifyJson(operation === 'send' ? await this.stamp(params as Message) : params);
    const waitMs = ((params as { wait?: number }).wait ?? 0) * 1000;
    return (await this.post(operation, body, idempotencyKey, waitMs)) as Output<Name>;
  }

  /** Sends a message's JSON text byte for byte. To be safe to retry, it must hold its `id`. */
  async sendText(text: string): Promise<Output<'send'>> {
    return (await this.post('send', text, randomUUID(), 0)) as Output<'send'>;
  }

  private async stamp(message: Message): Promise<Message> {
    return { ...message, id: message.id ?? randomUUID(), from: message.from ?? (await this.identity()) };
  }

  private async post(operation: OperationName, body: string, key: string, waitMs: number): Promise<unknown> {
    const { token, privateKey } = this.credentials;
    const { retryMs = 10_000, timeoutMs = 20_000 } = this.options;
    const headers: http.OutgoingHttpHeaders = {
      authorization: `Bearer ${token}`,
      'content-type': 'application/json',
      'idempotency-key': key,
    };
    if (privateKey && isSigned(operation)) {
      this.signer ??= (require('#protocol/signatures') as typeof Signing).createSigner(privateKey);
      headers['remit-signature'] = this.signer(body);
    }
    let giveUpAt: number | undefined;
    for (let attempt = 0; ; attempt++) {
      const outcome = await this.request(operation, body, { headers, timeout: timeoutMs + waitMs });
      if (!outcome.error) return outcome.result;
      giveUpAt ??= Date.now() + retryMs;
      const pauseMs = Math.max(outcome.error.retry_after_ms ?? 0, backoffMs(attempt));
      if (!isTransient(outcome.error.code) || Date.now() + pauseMs > giveUpAt)
        throw RemitError.from(outcome.error);
      await new Promise((resolve) => setTimeout(resolve, pauseMs));
    }
  }

  private request(operation: string, body: string, options: http.RequestOptions): Promise<Outcome> {
    const { url } = this.credentials;
    const transport = url.startsWith('https:') ? (require('node:https') as typeof http) : http;
    return new Promise((resolve) => {
      const fail = (error: Error): void => resolve({ error: unreachable(url, error) });
      const request = transport.request(`${url}/api/v1/call/${operation}`, { ...options, method: 'POST' });
      request.on('error', fail).on('timeout', () => request.destroy(new Error('no answer in time')));
      request.on('response', (response) => {
        let text = '';
        response.setEncoding('utf8').on('data', (chunk: string) => (text += chunk));
        response.on('error', fail).on('end', () => {
          const outcome = readOutcome(response.statusCode ?? 0, text);
          if (outcome) resolve(outcome);
          else fail(new Error(`something else answered with HTTP ${response.statusCode}`));
        });
      });
      request.end(body);
    });
  }
}

export function unreachable(url: string, cause: NodeJS.ErrnoException): ErrorBody {
  return {
    code: 'UNAVAILABLE',
    message: `Cannot reach the bus at ${url} (${cause.message || cause.code}). Check the url, and that the bus is running.`,
  };
}

/** Undefined for what the bus cannot have said, such as a proxy's error page. */
function readOutcome(status: number, text: string): Outcome | undefined {
  try {
    const body = parseJson(text) as { error?: ErrorBody };
    if (status < 300) return { result: body };
    return body.error?.code ? { error: body.error } : undefined;
  } catch {
    return undefined;
  }
}
