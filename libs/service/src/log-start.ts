import { baseName, type BaseStore } from '#event-store/log/base-store';
import { NO_START, type Start } from '#tlog';

/** The audit log as it stood before the log's message `first`. Audit stores it before a trim. */
export async function readLogStart(bases: BaseStore, first: number): Promise<Start> {
  return first === 1
    ? NO_START
    : (JSON.parse((await bases.get(baseName(first, 'start'))).toString()) as Start);
}

export const saveLogStart = (bases: BaseStore, first: number, start: Start): Promise<void> =>
  bases.put(baseName(first, 'start'), Buffer.from(JSON.stringify(start)));
