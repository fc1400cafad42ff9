import type { JetStreamManager, StreamInfo } from 'nats';
import {
  type Batch,
  type EventStream,
  jetStreamCode,
  MissingMessageError,
  STREAM_NOT_FOUND,
} from '#event-store';
import { eventually } from '#launcher/eventually';
import { BUCKETS } from '#protocol/names';

/** The stream behind the object store. */
export const ARTIFACTS_STREAM = `OBJ_${BUCKETS.artifacts}`;
export const JETSTREAM_TIMEOUT_MS = 10_000;
/** Requests in flight, which bounds memory: a message has 8 MiB at most. */
export const WINDOW = 32;
/** Outlasts the election that follows a NATS node's death. */
export const RETRY_LIMIT_MS = 30_000;

export class TrimmedMeanwhile extends Error {
  constructor() {
    super('Retention trimmed the log while it was being copied. Run the backup again.');
  }
}

/** Retries a read, and gives undefined if JetStream answers with the code `absent`. */
export function readWithRetries<T>(read: () => Promise<T>, absent: number): Promise<T | undefined> {
  const attempt = (): Promise<T | undefined> =>
    read().catch((error: unknown) => {
      if (jetStreamCode(error) === absent) return undefined;
      throw error;
    });
  return eventually(attempt, { timeoutMs: RETRY_LIMIT_MS });
}

export const infoOf = ({ streams }: JetStreamManager, name: string): Promise<StreamInfo | undefined> =>
  readWithRetries(() => streams.info(name), STREAM_NOT_FOUND);

export async function readLogMessage(stream: EventStream, sequence: number): Promise<Batch> {
  const attempt = (): Promise<Batch | MissingMessageError> =>
    stream.download(sequence).catch((error: unknown) => {
      if (error instanceof MissingMessageError) return error;
      throw error;
    });
  const read = await eventually(attempt, { timeoutMs: RETRY_LIMIT_MS });
  if (read instanceof MissingMessageError) throw read.trimmed ? new TrimmedMeanwhile() : read;
  return read;
}
