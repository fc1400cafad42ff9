import type { AgentView, Message, Output } from '#protocol';
import { RemitError } from '#protocol/errors';
import { call } from './client';
import { signedBy } from './signatures';

const ATTEMPTS = 5;
const FIRST_PAUSE_MS = 300;

const codeOf = (error: unknown): string | undefined => (error instanceof RemitError ? error.code : undefined);

/**
 * Makes a write whose reply may be lost. It is sent again, so it must be harmless to repeat. If the bus would refuse
 * a repeat, `findEffect` reads whether the write has been done, and gives a truthy result if so.
 */
export async function writeOnce<Result>(
  write: () => Promise<Result>,
  findEffect?: () => Promise<Result | false | undefined>,
): Promise<Result> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await write();
    } catch (error) {
      const unanswered = codeOf(error) === 'UNAVAILABLE';
      // A browser repeats a request by itself when a connection breaks, so a first attempt can be a repeat too.
      if (unanswered || attempt > 1 || codeOf(error) === 'ALREADY_DECIDED') {
        const effect = await findEffect?.().catch(() => undefined);
        if (effect) return effect;
      }
      if (!unanswered) throw error;
      if (attempt === ATTEMPTS)
        throw new Error(
          'The bus has not answered, so this may or may not be done. It is safe to try again.',
          {
            cause: error,
          },
        );
      await new Promise((resolve) => setTimeout(resolve, FIRST_PAUSE_MS * 2 ** (attempt - 1)));
    }
  }
}

/** The bus drops a repeat by its `id`. */
export async function sendOnce(me: AgentView, message: Message & { id: string }): Promise<Output<'send'>> {
  const options = await signedBy(me);
  return writeOnce(() => call('send', { ...message, from: me.id }, options));
}
