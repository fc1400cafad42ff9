/* eslint-disable @typescript-eslint/no-require-imports -- the signing library loads only for an identity with a key */
import { randomUUID } from 'node:crypto';
import type { Message, OperationName, Output, Params } from '#protocol';
import type { CallOptions } from '#protocol/calls';
import { FILE_PAGE, type FileOperation } from '#protocol/file-pages';
import { stringifyJson } from '#protocol/json';
import type * as Signing from '#protocol/signatures';
import { isSigned } from './calls';
import { notTheBus, readBytes, request, requestJson } from './http-request';
import { Retrier } from './retrier';
import type { LiveCredentials } from '../credentials';

export interface HttpOptions {
  /** How long an unreachable bus or a transient refusal is retried. Default: 10 s. */
  retryMs?: number;
  /** How long one request may stay silent, beyond any `wait` that it asks for. Default: 20 s. */
  timeoutMs?: number;
}

/** A page of an export or a bundle, as it goes into the file. */
export type FilePage = Omit<Output<FileOperation>, 'text'> & { bytes: Buffer };

const TIMEOUT_MS = 20_000;

/** Calls the bus one request at a time. It suits scripts; an agent that stays up is better served by `connect`. */
export class HttpClient {
  private readonly retrier: Retrier;
  private id?: string;
  private signer?: Signing.Signer;

  constructor(
    readonly credentials: LiveCredentials,
    private readonly options: HttpOptions = {},
  ) {
    this.id = credentials.id;
    this.retrier = new Retrier(options.retryMs ?? 10_000);
  }

  async identity(): Promise<string> {
    return (this.id ??= (await this.call('whoami', {})).agent.id);
  }

  async call<Name extends OperationName>(
    operation: Name,
    params: Params<Name>,
    { idempotencyKey = randomUUID() }: CallOptions = {},
  ): Promise<Output<Name>> {
    const input = operation === 'send' ? await this.stamp(params as Message) : params;
    const { wait } = params as { wait?: number };
    const endMs = Date.now() + (wait ?? 0) * 1000;
    return (await this.retrier.run((attempt) => {
      // A retry waits only for the time that is left.
      const left = attempt > 0 && wait ? Math.max(0, endMs - Date.now()) / 1000 : undefined;
      const body = stringifyJson(left === undefined ? input : { ...input, wait: left });
      return this.post(operation, body, idempotencyKey, (left ?? wait ?? 0) * 1000);
    })) as Output<Name>;
  }

  /** Sends a message's JSON text byte for byte. To be safe to retry, it must hold its `id`. */
  async sendText(text: string): Promise<Output<'send'>> {
    const key = randomUUID();
    return (await this.retrier.run(() => this.post('send', text, key, 0))) as Output<'send'>;
  }

  /** The same as `call`, but the lines stay bytes, which for a large file is several times faster. */
  readFilePage<Name extends FileOperation>(operation: Name, params: Params<Name>): Promise<FilePage> {
    return this.retrier.run(async () => {
      const response = await request(this.credentials, `/api/v1/call/${operation}`, {
        headers: { 'content-type': 'application/json', accept: FILE_PAGE.type },
        body: stringifyJson(params),
        timeoutMs: this.options.timeoutMs ?? TIMEOUT_MS,
      });
      const bytes = await readBytes(this.credentials, response);
      const field = (name: keyof typeof FILE_PAGE.headers): string | undefined =>
        response.headers[FILE_PAGE.headers[name]] as string | undefined;
      if (field('total') === undefined) throw notTheBus(this.credentials, response);
      return {
        bytes,
        done: Number(field('done')),
        total: Number(field('total')),
        next: field('next') ?? null,
      };
    });
  }

  private async stamp(message: Message): Promise<Message> {
    return { ...message, id: message.id ?? randomUUID(), from: message.from ?? (await this.identity()) };
  }

  private post(operation: OperationName, body: string, key: string, waitMs: number): Promise<unknown> {
    const { privateKey } = this.credentials;
    const headers: Record<string, string> = { 'content-type': 'application/json', 'idempotency-key': key };
    if (privateKey && isSigned(operation)) {
      this.signer ??= (require('#protocol/signatures') as typeof Signing).createSigner(privateKey);
      headers['remit-signature'] = this.signer(body);
    }
    const timeoutMs = (this.options.timeoutMs ?? TIMEOUT_MS) + waitMs;
    return requestJson(this.credentials, `/api/v1/call/${operation}`, { headers, body, timeoutMs });
  }
}
