import { hash, randomBytes } from 'node:crypto';
import type { Agent } from '#sdk';
import type { Upload } from '../history';
import type { SeededRandom } from '../seeded-random';
import { repeat, retryingOn, type RunState, whenThereIsRoom } from './run-state';

const REST_MS = 1000;
const SMALL_BYTES = [1, 8000] as const;
/** More than one chunk of the object store. */
const LARGE_BYTES = 600_000;
const LARGE_PERCENT = 4;

/** Stores artifacts and cites each to a reader, who downloads it at once and again before it may be trimmed. */
export class Uploader {
  constructor(
    private readonly owner: Agent,
    private readonly reader: Agent,
    private readonly runState: RunState,
    private readonly random: SeededRandom,
  ) {
    reader.onMessage(() => undefined);
  }

  run(): Promise<void> {
    const { owner, reader, random, runState } = this;
    return repeat(runState, 'The uploader', REST_MS, () =>
      runState.bookmarks.keep(async (readLater) => {
        const bytes = randomBytes(
          random.chance(LARGE_PERCENT) ? LARGE_BYTES : random.between(...SMALL_BYTES),
        );
        const { url } = await this.persist(() => owner.artifacts.put(bytes));
        await whenThereIsRoom(() => owner.send({ type: 'message', to: reader.id, body: { url } }));
        const upload: Upload = { sha256: hash('sha256', bytes), downloads: [] };
        runState.history.uploads.push(upload);
        await this.download(upload);
        readLater(() => this.download(upload));
      }),
    );
  }

  private async download({ sha256, downloads }: Upload): Promise<void> {
    downloads.push(hash('sha256', await this.persist(() => this.reader.artifacts.get(sha256))));
  }

  /** The SDK gives an artifact's transfer only a few seconds of retries. */
  private persist<Result>(transfer: () => Promise<Result>): Promise<Result> {
    return retryingOn(['UNAVAILABLE', 'STORAGE_FULL'], () =>
      this.runState.over ? Promise.reject(new Error('The run is over.')) : transfer(),
    );
  }
}
