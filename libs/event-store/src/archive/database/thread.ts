import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import { Connection, isDamage, removeDatabase } from './connection';
import { HistoryFile, UnusableFile } from './history-file';
import type { Answer, Call, DatabasePlace } from './messages';

/** The database's thread. It answers calls in order. Its end closes the file, which the driver's `close` does not. */

const port = parentPort as MessagePort;
const place = workerData as DatabasePlace;
let connection: Connection | undefined;
let file: HistoryFile | undefined;

/** Ids come in no order, so each write touches pages all over an index. A commit writes each such page once. */
const COMMIT_MS = 1000;
let committedAt = performance.now();

function answer({ method, args }: Call): Answer {
  try {
    connection ??= Connection.open(place);
    file ??= new HistoryFile(connection, place.name);
    const found = (file[method as keyof HistoryFile] as (...args: unknown[]) => unknown).apply(file, args);
    if (performance.now() - committedAt >= COMMIT_MS) {
      committedAt = performance.now();
      file.commit();
    }
    return { sequence: file.sequence, found };
  } catch (error) {
    const fatal = isDamage(error) || error instanceof UnusableFile;
    // Once deleted, its name may be another replica's.
    if (fatal && connection && !connection.wasDeleted) removeDatabase(connection.path);
    return { error: (error as Error).message, fatal };
  }
}

port.on('message', (call: Call | undefined) => {
  const reply = answer(call ?? { method: 'commit', args: [] });
  if (call) port.postMessage(reply);
  if (!call || ('error' in reply && reply.fatal)) port.removeAllListeners('message').close();
});
