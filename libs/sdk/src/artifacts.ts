import { createHash } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import type { ArtifactReference } from '#protocol';
import { ARTIFACTS_PATH, artifactUrl } from '#protocol/citations';
import { type ErrorBody, isTransient, RemitError } from '#protocol/errors';
import { parseJson, stringifyJson } from '#protocol/json';
import { backoffMs } from './transport/calls';
import type { Credentials } from './credentials';
import { unreachable } from './transport/http-client';

const MAX_ATTEMPTS = 6;
/** A rate limit's longest wait. */
const MAX_PAUSE_MS = 60_000;

export interface ArtifactOptions {
  /** The file name that a download gets. */
  name?: string;
  /** Default: `text/plain; charset=utf-8` for a string, else `application/octet-stream`. */
  mediaType?: string;
}

/** What stands in a message for a result that was too large for it. */
interface StoredResult {
  stored_result: ArtifactReference;
}

const isStored = (result: unknown): result is StoredResult =>
  typeof (result as Partial<StoredResult> | null | undefined)?.stored_result?.sha256 === 'string';

/** Stores and fetches what is too large for a message. */
export class Artifacts {
  constructor(private readonly credentials: Pick<Credentials, 'url' | 'token'>) {}

  /** A Blob, as `fs.openAsBlob` gives, is streamed. So is an async iterable, which cannot be retried. */
  async put(
    content: string | Uint8Array | Blob | AsyncIterable<Uint8Array>,
    { name, mediaType }: ArtifactOptions = {},
  ): Promise<ArtifactReference> {
    const type =
      mediaType ?? (typeof content === 'string' ? 'text/plain; charset=utf-8' : 'application/octet-stream');
    const query = name === undefined ? '' : `?${new URLSearchParams({ name }).toString()}`;
    const once = typeof content === 'object' && Symbol.asyncIterator in content;
    const request = { method: 'POST', body: content, duplex: 'half' } as RequestInit;
    const response = await this.fetch(
      ARTIFACTS_PATH + query,
      request,
      { 'content-type': type },
      once ? 1 : MAX_ATTEMPTS,
    );
    return (await response.json()) as ArtifactReference;
  }

  /** Throws at the end if the bytes are not those that the hash names. */
  async *stream(sha256: string): AsyncGenerator<Uint8Array> {
    const { body } = await this.fetch(artifactUrl(encodeURIComponent(sha256)), {}, {}, MAX_ATTEMPTS);
    const hash = createHash('sha256');
    try {
      for await (const chunk of body as AsyncIterable<Uint8Array>) {
        hash.update(chunk);
        yield chunk;
      }
    } catch (error) {
      throw RemitError.from(unreachable(this.credentials.url, error as Error));
    }
    if (hash.digest('hex') !== sha256)
      throw new RemitError('INTERNAL', `What came is not the artifact ${sha256}.`);
  }

  get(sha256: string): Promise<Buffer> {
    return buffer(this.stream(sha256));
  }

  /** Stores a result, and gives what stands for it in a message. */
  async pack(result: unknown): Promise<StoredResult> {
    const options = { name: 'result.json', mediaType: 'application/json' };
    return { stored_result: await this.put(stringifyJson(result), options) };
  }

  /** A response or a task, with its result whole again if that was stored. */
  async unpack<Carrier extends { result?: unknown }>(carrier: Carrier): Promise<Carrier> {
    if (!isStored(carrier.result)) return carrier;
    const bytes = await this.get(carrier.result.stored_result.sha256);
    return { ...carrier, result: parseJson(bytes.toString()) };
  }

  private async fetch(
    path: string,
    request: RequestInit,
    headers: object,
    attempts: number,
  ): Promise<Response> {
    const { url, token } = this.credentials;
    for (let attempt = 0; ; attempt++) {
      let error: ErrorBody;
      try {
        const response = await fetch(url + path, {
          ...request,
          headers: { ...headers, authorization: `Bearer ${token}` },
          // Else fetch keeps a copy of all that it has sent, to send again.
          redirect: 'error',
        });
        if (response.ok) return response;
        ({ error } = (await response.json()) as { error: ErrorBody });
        if (!error.code) throw new Error(`something else answered with HTTP ${response.status}`);
      } catch (cause) {
        error = unreachable(url, ((cause as Error).cause ?? cause) as Error);
      }
      if (!isTransient(error.code) || attempt + 1 >= attempts) throw RemitError.from(error);
      const pauseMs = Math.min(MAX_PAUSE_MS, Math.max(error.retry_after_ms ?? 0, backoffMs(attempt)));
      await new Promise((resolve) => setTimeout(resolve, pauseMs));
    }
  }
}
