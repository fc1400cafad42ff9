import { Option } from 'commander';
import type { TaskView } from '#protocol';
import { quote } from '#protocol/errors';
import { LIMITS } from '#protocol/limits';
import { Retrier } from '#sdk/transport/retrier';
import { EXIT } from './failure';
import { decimal } from './options';
import type { Session } from './session';
import { briefLine } from './terminal';
import { taskView } from './views';

/** Long enough for the bus to restart. */
const OUTAGE_MS = 60_000;

/** How often a wait looks at a task for news. Its end is seen at once. */
export const LOOK_SECONDS = 1;
export const NEWS_WIDTH = 500;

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

/** Says if the wait ran out, and sets the exit code. */
export function endWait(session: Session, task: TaskView, seconds?: number): void {
  if (task.closed_at === null)
    session.hint(`Task ${quote(task.id)} is still ${task.status} after ${seconds} s.`);
  if (task.status !== 'completed') process.exitCode = EXIT.refused;
}

export async function waitForTask(session: Session, id: string, seconds?: number): Promise<void> {
  let shown: string | undefined;
  const look = async (wait: number): Promise<TaskView> => {
    const task = await session.call('getTask', {
      id,
      wait: session.asJson ? wait : Math.min(wait, LOOK_SECONDS),
    });
    const progress = task.progress === null || task.closed_at ? shown : briefLine(task.progress, NEWS_WIDTH);
    if (progress !== shown) session.hint(`progress: ${(shown = progress)}`);
    return task;
  };
  const task = await waitUntil(look, ({ closed_at }) => closed_at !== null, seconds);
  session.show(task, () => taskView(task));
  endWait(session, task, seconds);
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
