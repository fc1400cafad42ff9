import type { History } from '../history';
import type { Violation } from './findings';
import type { LogRecord } from './log';

export function* checkErasures(
  { erasures }: History,
  records: LogRecord[],
  lines: string[],
): Generator<Violation> {
  const kept = new Set(lines.flatMap((line) => line.match(/secret-\w+/g) ?? []));
  for (const { ref, secret } of erasures)
    if (kept.has(secret)) yield ['not-erased', `The text of ${ref} is still in the log.`];

  const asked = new Set(records.flatMap(({ type, ref }) => (type === 'erasure.requested' ? ref : [])));
  const recorded = new Set(
    records.flatMap(({ type, bodies = [] }) => (type === 'erasure.recorded' ? bodies : [])),
  );
  for (const { index, ref, erased, body_sha256 = '' } of records)
    if (erased && !(asked.has(ref) && recorded.has(body_sha256)))
      yield ['erased-unduly', `Record ${index} has lost its body, and no one erased it.`];
}
