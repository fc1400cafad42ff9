import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Door } from './doors';
import { ignoringRefusals, recordUnexpected, type RunState } from './run-state';

const PACE_MS = 2000;

/** Sends secrets to `to` and erases them. Each shares its commit with other mail, which must be left whole. */
export async function leakAndErase(admin: Door, to: string, runState: RunState): Promise<void> {
  const once = async (): Promise<void> => {
    const secret = randomBytes(16).toString('hex');
    const message = { type: 'message', id: randomBytes(8).toString('hex'), to, body: secret } as const;
    const { ref } = (await ignoringRefusals(['STORAGE_FULL'], admin.call('send', message))) ?? {};
    if (ref && (await ignoringRefusals(['STORAGE_FULL'], admin.call('erase', { ref, reason: 'A secret' }))))
      runState.history.erasures.push({ ref, secret });
  };
  while (runState.busy) {
    await once().catch((error) => recordUnexpected(runState, 'The eraser', error));
    await sleep(PACE_MS);
  }
}
