import { createReadStream, statSync } from 'node:fs';
import {
  BadRecord,
  type Checkpoint,
  openCheckpoint,
  parseCheckpoint,
  VerificationError,
  type Verified,
  type VerifierKey,
  verifyFile,
} from '#tlog';
import { EXIT, UsageError } from '../failure';
import type { Session } from '../session';
import { json, line } from '../terminal';
import { blame, readKey, readNote } from './files';
import { Progress } from './progress';
import { TaskProofReader, taskProofView } from './task-proof';

interface Options {
  key: string;
  since?: string;
  sinceKey?: string;
  signatures: boolean;
}

export async function verify(session: Session, file: string, options: Options): Promise<void> {
  const { signatures } = options;
  const key = readKey(options.key);
  const sinceKey = options.sinceKey === undefined ? key : readKey(options.sinceKey);
  try {
    const since = options.since === undefined ? undefined : earlier(readNote(options.since), sinceKey);
    const reader = new TaskProofReader();
    const verified = await verifyFile(chunksOf(file), {
      key,
      since,
      signatures,
      onBundleRecord: (record) => reader.add(record),
    });
    const task = verified.subject?.startsWith('task ') ? reader.summary : undefined;
    session.show(
      { ok: true, ...verified, task },
      () => summary(verified, signatures, since) + taskProofView(task),
    );
  } catch (error) {
    if (!(error instanceof VerificationError)) throw error;
    reportFailure(session, 'NOT VERIFIED', error);
  }
}

/** Tells people on stderr and scripts on stdout. */
export function reportFailure(session: Session, headline: string, error: VerificationError): void {
  const first_bad_record = error instanceof BadRecord ? error.index : undefined;
  if (session.asJson)
    process.stdout.write(`${json({ ok: false, first_bad_record, reason: error.message })}\n`);
  process.stderr.write(`${headline}: ${line(error.message)}\n`);
  process.exitCode = EXIT.refused;
}

function earlier(note: string, key: VerifierKey): Checkpoint {
  try {
    parseCheckpoint(note);
  } catch {
    throw new UsageError(
      '--since takes what `remit audit checkpoint` prints, or the name of a file that holds it.',
    );
  }
  try {
    return openCheckpoint(note, key);
  } catch (error) {
    const { message } = error as Error;
    throw new VerificationError(
      `The earlier checkpoint is no good. ${message} For an older key, add --since-key.`,
    );
  }
}

async function* chunksOf(file: string): AsyncGenerator<string> {
  const progress = new Progress('Verifying');
  try {
    const bytes = file === '-' ? 0 : statSync(file).size;
    const stream = file === '-' ? process.stdin : createReadStream(file);
    for await (const chunk of stream.setEncoding('utf8')) {
      yield chunk as string;
      progress.show(stream.bytesRead, bytes);
    }
  } catch (error) {
    blame(`read ${file}`, error);
  } finally {
    progress.clear();
  }
}

function summary(verified: Verified, signatures: boolean, since?: Checkpoint): string {
  const { origin, size, root, subject, first, records, bodies, withheld, erased } = verified;
  return [
    subject === undefined
      ? `OK: all ${records} records of ${line(origin)}.`
      : `OK: ${records} records for ${line(subject)}, out of ${size} in ${line(origin)}.`,
    first > 0 && subject === undefined && `It starts at record ${first}. Retention removed those before.`,
    `Root ${root}, signed with the key given.`,
    since && `It extends the earlier checkpoint of ${since.size} records.`,
    `Bodies checked: ${bodies}.`,
    erased > 0 && `Bodies erased, as the log records: ${erased}.`,
    withheld > 0 && `Bodies withheld, with any signatures on them: ${withheld}.`,
    signatures
      ? `Senders' signatures checked: ${verified.signatures}.`
      : "Senders' signatures were not checked.",
  ]
    .filter(Boolean)
    .join('\n');
}
