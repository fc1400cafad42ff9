import { setTimeout as sleep } from 'node:timers/promises';
import { Option } from 'commander';
import { quote, RemitError } from '#protocol/errors';
import { EXIT } from './failure';
import { decimal } from './options';
import type { Session } from './session';
import { taskView } from './views';

const MAX_PAUSE_MS = 1000;
/** Long enough for the bus to restart. */
const OUTAGE_MS = 60_000;

export const timeoutOption = (): Option =>
  new Option('--timeout <seconds>', 'stop waiting after this long, with exit code 1').argParser(decimal);

/** Reads until `isOver` or the time is up, and gives the last reading. It takes no mail from the inbox. */
export async function poll<Value>(
  read: () => Promise<Value>,
  isOver: (value: Value) => boolean,
  seconds = Infinity,
): Promise<Value> {
  const endMs = Date.now() + seconds * 1000;
  let value = await read();
  let readAtMs = Date.now();
  for (
    let pauseMs = 50;
    !isOver(value) && Date.now() < endMs;
    pauseMs = Math.min(MAX_PAUSE_MS, pauseMs * 1.5)
  ) {
    await sleep(Math.min(pauseMs, endMs - Date.now()));
    try {
      value = await read();
      readAtMs = Date.now();
    } catch (error) {
      const isAway = error instanceof RemitError && error.code === 'UNAVAILABLE';
      if (!isAway || Date.now() > Math.min(endMs, readAtMs + OUTAGE_MS)) throw error;
    }
  }
  return value;
}

export async function waitForTask(session: Session, id: string, seconds?: number): Promise<void> {
  const task = await poll(
    () => session.call('getTask', { id }),
    ({ closed_at }) => closed_at !== null,
    seconds,
  );
  session.show(task, () => taskView(task));
  if (task.closed_at === null) session.hint(`Task ${quote(id)} is still ${task.status} after ${seconds} s.`);
  if (task.status !== 'completed') process.exitCode = EXIT.refused;
}

export async function waitForAnswer(session: Session, id: string, seconds?: number): Promise<void> {
  const escalation = await poll(
    () => session.call('getEscalation', { id }),
    ({ status }) => status !== 'open',
    seconds,
  );
  const { answer, status } = escalation;
  // The answer alone, so that a script can capture it.
  if (answer !== null || session.asJson) session.show(escalation, () => answer ?? '');
  if (status === 'answered') return;
  session.hint(
    status === 'open'
      ? `No answer after ${seconds} s. Go on with: remit wait ${id}`
      : 'It was closed with no answer.',
  );
  process.exitCode = EXIT.refused;
}
