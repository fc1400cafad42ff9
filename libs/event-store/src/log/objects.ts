import type { JetStreamManager } from 'nats';
import { objectStreamOf } from '#protocol/names';
import { overwriteSubject } from './jetstream';

export const base64url = (bytes: Buffer): string =>
  bytes.toString('base64').replaceAll('+', '-').replaceAll('/', '_');

/** Where an object store keeps an object whose name is its `nuid` too. */
export const objectSubjects = (bucket: string, object: string): { info: string; chunks: string } => ({
  info: `$O.${bucket}.M.${base64url(Buffer.from(object))}`,
  chunks: `$O.${bucket}.C.${object}`,
});

/** Deletes an object, or half of one, and overwrites its bytes on disk. */
export async function overwriteObject(
  manager: JetStreamManager,
  bucket: string,
  object: string,
): Promise<void> {
  for (const subject of Object.values(objectSubjects(bucket, object)))
    await overwriteSubject(manager, objectStreamOf(bucket), subject);
}
