import type { Entry, QueryContext } from '#domain';
import type { PolicyState } from '../state';

/** The entry whose body holds a citation. A message's citations are an event of their own, later in its commit. */
async function citingEntry({ entry }: QueryContext<PolicyState>, position: number): Promise<Entry> {
  let found = await entry(position);
  if (found.event.type !== 'artifact.cited') return found;
  while (found.event.type !== 'message.accepted') found = await entry(found.position - 1);
  return found;
}

/**
 * The uploads of an artifact that only erased texts cite. None if any other text cites it, or if it was stored
 * again after `position`, since its uploader is then about to.
 */
export async function uploadsIfUncited(
  context: QueryContext<PolicyState>,
  sha256: string,
  position: number,
): Promise<Entry[]> {
  const uploads: Entry[] = [];
  for await (const {
    order: at,
    value: { stored },
  } of context.state.mentions.scan(sha256)) {
    const mention = await citingEntry(context, at);
    if (stored ? at > position : !mention.erased) return [];
    if (stored) uploads.push(mention);
  }
  return uploads;
}
