import { randomBytes } from 'node:crypto';
import type { Door } from './doors';
import { repeat, type RunState, whenThereIsRoom } from './run-state';

const PACE_MS = 2000;

/** Sends secrets to `to` and erases them. Each shares its commit with other mail, which must be left whole. */
export function leakAndErase(admin: Door, to: string, runState: RunState): Promise<void> {
  return repeat(runState, 'The eraser', PACE_MS, () =>
    runState.bookmarks.keep(async () => {
      const secret = `secret-${randomBytes(16).toString('hex')}`;
      const message = { type: 'message', id: randomBytes(8).toString('hex'), to, body: secret } as const;
      const { ref } = await whenThereIsRoom(() => admin.call('send', message));
      await admin.call('erase', { ref, reason: 'A secret' });
      runState.history.erasures.push({ ref, secret });
    }),
  );
}
