import type { CallOperation } from './calls';
import type { Output, PastMessage } from './operations';

/** Every message about a task, oldest first. */
export async function* taskMessages(call: CallOperation, id: string): AsyncGenerator<PastMessage> {
  let after: string | undefined;
  do {
    const page = await call('listTaskMessages', { id, after });
    yield* page.messages;
    after = page.next ?? undefined;
  } while (after !== undefined);
}

/** The tasks that a task depends on, in its delegator's order, with the results of those that have completed. */
export async function* taskDependencies(
  call: CallOperation,
  id: string,
): AsyncGenerator<Output<'listDependencies'>['dependencies'][number]> {
  let after: string | undefined;
  do {
    const page = await call('listDependencies', { id, after });
    yield* page.dependencies;
    after = page.next ?? undefined;
  } while (after !== undefined);
}
