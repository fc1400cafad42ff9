import type { CallOperation } from './calls';
import type { PastMessage } from './operations';

/** Every message about a task, oldest first. */
export async function* taskMessages(call: CallOperation, id: string): AsyncGenerator<PastMessage> {
  let after: string | undefined;
  do {
    const page = await call('listTaskMessages', { id, after });
    yield* page.messages;
    after = page.next ?? undefined;
  } while (after !== undefined);
}
