import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import type { AuditRecord, Output, Params } from '#protocol';
import { stringifyJson } from '#protocol/json';
import { LIMITS } from '#protocol/limits';
import { type Paging, pastTime } from '../options';
import type { Session } from '../session';
import { briefLine, line, printable } from '../terminal';
import { throughOutages } from './outages';

type Search = Params<'searchAudit'>;
export type Filters = Omit<Search, 'order' | 'limit' | 'after'>;

const POLL_MS = 250;
const BODY_WIDTH = 400;
/** What people need not see. `--json` has it all. */
const MACHINERY = new Set(['v', 'body_sha256', 'token_sha256', 'signature', 'lease', 'stamps', 'note']);

export const filtered = (command: Command): Command =>
  command
    .option('--agent <id>', 'who acted, sent, or was addressed or acted on')
    .option('--task <id>', 'about this task')
    .option('--contract <id>', 'about this contract')
    .option('--approval <id>', 'about this approval')
    .option('--type <type>', 'a type (task.closed), a family (task) or a kind of message (task_response)')
    .option('--since <time>', 'at or after this time, or this long ago (15m, 2h, 7d)', pastTime)
    .option('--until <time>', 'at or before it', pastTime)
    .option('--bodies', 'show what people and agents wrote too');

/** Quoted unless it is one plain word, so that an agent's text cannot pose as another field. */
const word = (value: unknown): string =>
  line(typeof value === 'string' && /^[\w./:@-]+$/.test(value) ? value : stringifyJson(value));

function describe({ index, at, type, body, ...rest }: AuditRecord): string {
  const fields = Object.entries(rest)
    .filter(([name]) => !MACHINERY.has(name))
    .map(([name, value]) => `${name}=${word(value)}`);
  const head = `${String(index).padStart(6)}  ${at}  ${type.padEnd(18)}  ${fields.join(' ')}`;
  return body === undefined ? head : `${head}\n        | ${briefLine(body, BODY_WIDTH)}`;
}

export async function search(
  session: Session,
  { newestFirst, ...params }: Filters & Paging & { newestFirst?: true },
): Promise<void> {
  const answer = await fill(session, { ...params, order: newestFirst ? 'desc' : 'asc' }, params.limit ?? 100);
  session.show(answer, () => answer.records.map(describe).join('\n') || 'No records match.');
}

/** Reads on until it has `wanted` records or there are no more, since a page may come back short. */
async function fill(session: Session, params: Search, wanted: number): Promise<Output<'searchAudit'>> {
  const read = (limit: number, after: Search['after']): Promise<Output<'searchAudit'>> =>
    session.call('searchAudit', { ...params, after, limit: Math.min(limit, LIMITS.page) });
  const answer = await read(wanted, params.after);
  while (answer.next !== null && answer.records.length < wanted) {
    const { records, next } = await read(wanted - answer.records.length, answer.next);
    answer.records.push(...records);
    answer.next = next;
  }
  return answer;
}

export async function tail(
  session: Session,
  { lines, after: start, ...filters }: Filters & { lines: number; after?: number },
): Promise<void> {
  const print = async (records: AuditRecord[]): Promise<void> => {
    // Two checkpoints a second would bury what people came to see.
    const shown = records.filter(({ type }) => session.asJson || filters.type || type !== 'audit.checkpoint');
    const text = shown
      .map((record) => `${session.asJson ? stringifyJson(record) : describe(record)}\n`)
      .join('');
    await new Promise((resolve) => process.stdout.write(printable(text), resolve));
  };
  let after = start;
  if (after === undefined) {
    const { records, size } = await fill(session, { ...filters, order: 'desc' }, Math.max(lines, 1));
    await print(records.slice(0, lines).reverse());
    after = size - 1;
  }
  for (;;) {
    const params: Search = { ...filters, after, limit: LIMITS.page };
    const { records, next, size } = await throughOutages(() => session.call('searchAudit', params));
    await print(records);
    after = next === null ? Math.max(after, size - 1) : Number(next);
    if (next === null) await sleep(POLL_MS);
  }
}
