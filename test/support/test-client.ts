import { randomUUID } from 'node:crypto';
import type { Credentials } from '#launcher';
import { createSigner } from '#protocol';
import { checkHttpAnswer } from './answers';
import { retryWhileUnavailable } from './retries';

export interface Answer {
  status: number;
  /** The parsed text, if it is JSON. */
  body: any;
  text: string;
  headers: Headers;
}

type HeaderMap = Record<string, string>;

/**
 * One identity at the HTTP door. It waits out UNAVAILABLE, and never throws on a refusal. A body that is a
 * string or a Buffer goes as it is, and anything else as JSON. With a key, it signs every body.
 */
export class TestClient {
  constructor(
    readonly credentials: Credentials & { private_key?: string },
    private readonly retries = true,
  ) {}

  get id() {
    return this.credentials.id;
  }

  get token() {
    return this.credentials.token;
  }

  /** The same identity at another gateway. */
  at(url: string) {
    return new TestClient({ ...this.credentials, url }, this.retries);
  }

  /** The same identity, for a test that is about UNAVAILABLE: it gives the first answer, whatever that is. */
  get once() {
    return new TestClient(this.credentials, false);
  }

  get = (path: string, headers?: HeaderMap) => this.request('GET', path, undefined, headers);
  post = (path: string, body?: unknown, headers?: HeaderMap) => this.request('POST', path, body, headers);
  put = (path: string, body?: unknown, headers?: HeaderMap) => this.request('PUT', path, body, headers);
  patch = (path: string, body?: unknown, headers?: HeaderMap) => this.request('PATCH', path, body, headers);
  delete = (path: string, body?: unknown, headers?: HeaderMap) => this.request('DELETE', path, body, headers);

  /** An object gets the `id` that makes a retry harmless, and with a key the `from` that a signature needs. */
  send(message: object | string, headers?: HeaderMap) {
    const isRaw = typeof message === 'string' || Buffer.isBuffer(message);
    const names = { id: randomUUID(), from: this.credentials.private_key && this.id };
    return this.post('/api/v1/a2a/send', isRaw ? message : { ...names, ...message }, headers);
  }

  /** The messages themselves, so a refusal throws. */
  async receive(query: { max?: number; wait?: number; instance?: string; proof?: 1 } = {}): Promise<any[]> {
    const search = new URLSearchParams(Object.entries(query).map(([name, value]) => [name, String(value)]));
    return expectStatus(200, await this.get(`/api/v1/a2a/messages?${search}`)).messages;
  }

  /** Takes delivered messages or their receipts, one or several. */
  ack(delivered: any) {
    const receipts = [delivered].flat().map((each) => each.delivery?.receipt ?? each);
    return this.post('/api/v1/a2a/ack', { receipts });
  }

  async request(method: string, path: string, body?: unknown, extraHeaders: HeaderMap = {}): Promise<Answer> {
    const { url, token, private_key } = this.credentials;
    const payload = typeof body === 'string' || Buffer.isBuffer(body) ? body : JSON.stringify(body);
    const headers = new Headers({ authorization: `Bearer ${token}`, 'idempotency-key': randomUUID() });
    if (payload !== undefined) {
      headers.set('content-type', 'application/json');
      if (private_key) headers.set('remit-signature', createSigner(private_key)(payload.toString()));
    }
    for (const [name, value] of Object.entries(extraHeaders)) headers.set(name, value);

    const ask = () => fetch(url + path, { method, headers, body: payload }).then(read);
    const answer = await (this.retries ? retryWhileUnavailable(ask, ({ body }) => body?.error) : ask());
    checkHttpAnswer(method, path, answer);
    return answer;
  }
}

async function read(response: Response): Promise<Answer> {
  const { status, headers } = response;
  const text = await response.text();
  const isJson = text && /^application\/json/.test(headers.get('content-type') ?? '');
  return { status, body: isJson ? JSON.parse(text) : undefined, text, headers };
}

/** The body of an answer that a test needs before it can go on. */
export function expectStatus(status: number, answer: Answer) {
  if (answer.status !== status) throw new Error(`Expected ${status}, got ${answer.status}: ${answer.text}`);
  return answer.body;
}
