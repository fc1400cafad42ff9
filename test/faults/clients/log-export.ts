import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { History } from '../history';
import type { Door } from './doors';
import { retryingOn } from './run-state';
import { withinLimit } from './wait-limit';

/** The live log comes first, so that the archive has whatever a last trim takes from it. */
export async function exportLog(admin: Door, archiveDir: string, { audit }: History): Promise<void> {
  const linesOf = (text: string): string[] => text.split('\n').filter(Boolean);
  const exportLive = async (): Promise<string[]> => {
    const pages: string[] = [];
    for (let after: string | null | undefined; after !== null;) {
      const page = await withinLimit(admin.call('exportAudit', { after }));
      pages.push(page.text);
      after = page.next;
    }
    return pages.flatMap(linesOf);
  };
  // A trim that overtakes an export ends it.
  audit.lines = await withinLimit(retryingOn(['NOT_FOUND'], exportLive));
  audit.archives = readdirSync(archiveDir)
    .filter((name) => name.endsWith('.jsonl'))
    .sort()
    .map((name) => linesOf(readFileSync(join(archiveDir, name), 'utf8')));
}
