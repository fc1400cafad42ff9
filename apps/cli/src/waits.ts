import { Option } from 'commander';
import { quote } from '#protocol/errors';
import { LIMITS } from '#protocol/limits';
import { Retrier } from '#sdk/transport/retrier';
import { EXIT } from './failure';
import { decimal } from './options';
import type { Session } from './session';
import { taskView } from './views';

/** Long enough for the bus to restart. */
const OUTAGE_MS = 60_000;

export const timeoutOption = (): Option =>
  new Option('--timeout <seconds>', 'stop waiting after this long, with exit code 1').argParser(decimal);

/** Reads with `wait` until `isOver` or the time is up. One request waits a minute at most, so it may take several. */
export async function waitUntil<Value>(
  read: (wait: number) => Promise<Value>,
  isOver: (value: Value) => boolean,
  seconds = Infinity,
): Promise<Value> {
  const endMs = Date.now() + seconds * 1000;
  const leftMs = (): number => Math.max(0, endMs - Date.now());
  // A bus that cannot be reached at the start is reported at once, and a later outage is waited out.
  let value = await read(0);
  while (!isOver(value) && leftMs() > 0) {
    const retrier = new Retrier(Math.min(OUTAGE_MS, leftMs()));
    value = await retrier.run(() => read(Math.min(leftMs() / 1000, LIMITS.waitSeconds)));
  }
  return value;
}

export async function waitForTask(session: Session, id: string, seconds?: number): Promise<void> {
  const task = await waitUntil(
    (wait) => session.call('getTask', { id, wait }),
    ({ closed_at }) => closed_at !== null,
    seconds,
  );
  session.show(task, () => taskView(task));
  if (task.closed_at === null) session.hint(`Task ${quote(id)} is still ${task.status} after ${seconds} s.`);
  if (task.status !== 'completed') process.exitCode = EXIT.refused;
}

export async function waitForAnswer(session: Session, id: string, seconds?: number): Promise<void> {
  const escalation = await waitUntil(
    (wait) => session.call('getEscalation', { id, wait }),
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
