import type { History } from '../history';
import { isSignedBy, merkleRoots, openCheckpoint, sha256 } from './crypto';
import { exportsOf, leafOf } from './exports';
import { groupBy, type Violation } from './findings';

/** The fields of an audit record that are checked. */
export interface LogRecord {
  index: number;
  at: string;
  type: string;
  ref?: string;
  from?: string;
  to?: string;
  agent?: string;
  recipients?: string[];
  instance?: string;
  claimed?: true;
  socket?: true;
  lease?: string;
  attempt?: number;
  records?: number;
  priority?: string;
  parent_task_id?: string;
  retry_at?: string;
  sha256?: string;
  kind?: string;
  task_id?: string;
  contract_id?: string;
  approval_id?: string;
  command_index?: number;
  status?: string;
  state?: string;
  note?: string;
  body_sha256?: string;
  salt?: string;
  signature?: string;
  body?: string;
  erased?: true;
  bodies?: string[];
}

export const recordsOf = (lines: string[]): LogRecord[] => lines.map((line) => JSON.parse(line) as LogRecord);

export const byTask = (records: LogRecord[], wanted: string): Map<string, LogRecord[]> =>
  groupBy(records, ({ type, task_id }) => (type === wanted ? task_id : undefined));

export function* checkLog(history: History, records: LogRecord[], lines: string[]): Generator<Violation> {
  const { audit, publicKeys } = history;
  for (const [
    place,
    { index, type, from = '', body_sha256, salt, signature = '', body = '', erased },
  ] of records.entries()) {
    if (index !== place) {
      yield ['log-invalid', `Record ${index} stands at ${place}.`];
      return;
    }
    if (body_sha256 && !erased && body_sha256 !== sha256(`${salt}\n${signature}\n${body}`).toString('base64'))
      yield ['log-invalid', `The body of record ${index} is not the one that its leaf names.`];
    const key = type === 'message.accepted' && publicKeys[from];
    if (key && !isSignedBy(key, body, Buffer.from(signature, 'base64')))
      yield ['log-invalid', `Record ${index} lacks the signature of ${from}.`];
  }

  const rootAt = merkleRoots(lines.map(leafOf));
  for (const file of exportsOf(history)) {
    const seal = openCheckpoint(file.seal, audit.key);
    if (seal?.size !== file.first + file.records.length || seal.root !== rootAt(seal.size))
      yield [
        'log-invalid',
        `The file from record ${file.first} does not end with a signed checkpoint of its records.`,
      ];
  }

  const own = records.flatMap(({ type, note }) => (type === 'audit.checkpoint' && note ? [note] : []));
  for (const note of new Set([...audit.checkpoints, ...own])) {
    const seen = openCheckpoint(note, audit.key);
    if (!seen) yield ['log-invalid', `A checkpoint is not signed by the log: ${JSON.stringify(note)}`];
    else if (seen.size > records.length || seen.root !== rootAt(seen.size))
      yield ['log-forked', `The log does not extend the checkpoint of ${seen.size} records.`];
  }
}
