import { createHash } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import type { ArtifactReference } from '#protocol';
import { ARTIFACTS_PATH, artifactUrl } from '#protocol/citations';
import { RemitError } from '#protocol/errors';
import { parseJson, stringifyJson } from '#protocol/json';
import type { LiveCredentials } from './credentials';
import { request, requestJson, unreachable } from './transport/http-request';
import { Retrier } from './transport/retrier';

const RETRY_MS = 3000;
/** Long enough for a limit per minute to allow more. */
const RATE_LIMIT_RETRY_MS = 65_000;
const TIMEOUT_MS = 300_000;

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
  private readonly retrier = new Retrier(RETRY_MS, RATE_LIMIT_RETRY_MS);

  constructor(private readonly credentials: Pick<LiveCredentials, 'url' | 'token'>) {}

  /** A Blob, as `fs.openAsBlob` gives, is streamed. So is an async iterable, which cannot be retried. */
  async put(
    content: string | Uint8Array | Blob | AsyncIterable<Uint8Array>,
    { name, mediaType }: ArtifactOptions = {},
  ): Promise<ArtifactReference> {
    const type =
      mediaType ?? (typeof content === 'string' ? 'text/plain; charset=utf-8' : 'application/octet-stream');
    const query = name === undefined ? '' : `?${new URLSearchParams({ name }).toString()}`;
    const upload = (): Promise<unknown> =>
      requestJson(this.credentials, ARTIFACTS_PATH + query, {
        headers: { 'content-type': type, ...(content instanceof Blob && { 'content-length': content.size }) },
        body: content instanceof Blob ? content.stream() : content,
        timeoutMs: TIMEOUT_MS,
      });
    const isOneShot = typeof content === 'object' && Symbol.asyncIterator in content;
    return (await (isOneShot ? upload() : this.retrier.run(upload))) as ArtifactReference;
  }

  /** Throws at the end if the bytes are not those that the hash names. */
  async *stream(sha256: string): AsyncGenerator<Uint8Array> {
    const path = artifactUrl(encodeURIComponent(sha256));
    const body = await this.retrier.run(() => request(this.credentials, path, { timeoutMs: TIMEOUT_MS }));
    const hash = createHash('sha256');
    try {
      for await (const chunk of body as AsyncIterable<Uint8Array>) {
        hash.update(chunk);
        yield chunk;
      }
    } catch (error) {
      throw unreachable(this.credentials.url, error as Error);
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
}
