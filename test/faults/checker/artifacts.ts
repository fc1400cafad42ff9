import type { History } from '../history';
import type { Violation } from './findings';
import type { LogRecord } from './log';

export function* checkArtifacts({ uploads }: History, records: LogRecord[]): Generator<Violation> {
  const logged = new Set(records.flatMap(({ type, sha256 }) => (type === 'artifact.stored' ? sha256 : [])));
  for (const { sha256, downloads } of uploads) {
    if (!logged.has(sha256))
      yield ['log-incomplete', `The artifact ${sha256} was stored, and is not in the log.`];
    // Once when it was cited, and once just before retention could remove it.
    if (downloads.length < 2) yield ['lost', `The artifact ${sha256} could not be downloaded.`];
    if (downloads.some((got) => got !== sha256))
      yield ['artifact-changed', `The artifact ${sha256} came back with other bytes.`];
  }
}
