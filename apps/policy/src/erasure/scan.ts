import { bodyOf, type BusEvent, type Entry } from '#domain';
import { ERASED, quote, stringifyJson } from '#protocol';
import { standInFields } from './stand-ins';
import type { Erasure } from './state';

/** The bus copies a text from its start, and never shortens it to less than this. */
const PHRASE_LENGTH = 40;
const QUOTED = /"(?:[^"\\]|\\.)*"/g;
/** Events whose body is the words of whoever acted. That is another text, even where it says the same. */
const AUTHORED =
  /^(message\.accepted|escalation\.answered|task\.(reviewed|disputed|cancel_requested)|(contract|approval|artifact|agent|work)\.)/;
const ID_FIELDS = ['ref', 'task_id', 'escalation_id', 'conflict_id'];
const PART_FIELDS = ['task_id', 'contract_id', 'approval_id', 'escalation_id'];

function stringsIn(value: unknown, found: string[] = []): string[] {
  if (typeof value === 'string') found.push(value);
  else if (typeof value === 'object' && value !== null)
    for (const inner of Object.values(value)) stringsIn(inner, found);
  return found;
}

const idsIn = (event: BusEvent, fields: string[]): string[] =>
  Object.entries(event).flatMap(([field, id]) =>
    fields.includes(field) && typeof id === 'string' ? id : [],
  );

const taskOf = (event: BusEvent): string | undefined => ('task_id' in event ? event.task_id : undefined);

/**
 * Finds the bodies that an erasure covers, as the log is read from its target on. Those are the target's own, and
 * the copies that the bus made elsewhere, in a notice, a question, a reason or a refusal. A copy is known by
 * what it holds, so no rule that makes one needs to say so: it names something erased, and repeats its words.
 */
export class ErasureScan {
  private readonly tasks = new Set<string | undefined>();
  /** The ids of those tasks, and of their contracts, approvals and questions. */
  private readonly parts = new Set<string | undefined>();
  /** The ids of what is erased, bare and as a sentence quotes them. */
  private readonly names = new Set<string>();
  private readonly phrases = new Set<string>();

  constructor(private readonly target: Pick<Erasure, 'task_id' | 'start'>) {
    if (target.task_id !== undefined) this.tasks.add(target.task_id);
  }

  /** Takes the entries of the log's next message, and gives those whose body must go. */
  next(entries: readonly Entry[]): Entry[] {
    // A delegation or a question comes just before the event that ties it to a task.
    const own = new Set([this.target.start]);
    for (const { event, position, bodyHash } of entries) {
      if (event.type === 'task.opened' && this.tasks.has(event.parent_task_id)) this.tasks.add(event.task_id);
      if (this.tasks.has(taskOf(event))) for (const id of idsIn(event, PART_FIELDS)) this.parts.add(id);
      if (event.type === 'request.refused' && this.parts.has(event.target)) own.add(position);
      if (event.type === 'escalation.opened' && !bodyHash && this.tasks.has(event.task_id))
        own.add(position - 1);
    }
    return entries.filter((entry) => {
      const { event, position, bodyHash } = entry;
      // A refusal that quotes a delegation may name only its contract.
      if (event.type === 'task.opened' && this.names.has(event.ref)) this.names.add(event.contract_id);
      if (!bodyHash || position < this.target.start || event.type === 'erasure.requested') return false;
      const isOwn = own.has(position) || this.tasks.has(taskOf(event));
      if (!isOwn && !this.isCopy(entry)) return false;
      this.learnNames(event);
      // A pause or a bulk cancel may have no id. Its copies name who gave it.
      if (isOwn && 'by' in event && taskOf(event) === undefined) this.names.add(event.by);
      if (isOwn) this.learnPhrases(entry);
      return !entry.erased;
    });
  }

  private isCopy(entry: Entry): boolean {
    if (AUTHORED.test(entry.event.type)) return false;
    const texts = stringsIn(bodyOf(entry));
    const isName = (text: string): boolean => this.names.has(text);
    const namesErased = (text: string): boolean =>
      isName(text) || (text.match(QUOTED)?.some(isName) ?? false);
    if (!stringsIn(entry.event).some(isName) && !texts.some(namesErased)) return false;
    const words = texts.filter((text) => !isName(text)).join('\n');
    for (const phrase of this.phrases) if (words.includes(phrase)) return true;
    return false;
  }

  private learnNames(event: BusEvent): void {
    for (const id of idsIn(event, ID_FIELDS)) this.names.add(id).add(quote(id));
  }

  private learnPhrases(entry: Entry): void {
    if (entry.erased) return;
    const notWords = new Set([
      '',
      ERASED,
      ...stringsIn(JSON.parse(entry.header)),
      ...stringsIn(standInFields(entry)),
    ]);
    const body = bodyOf<{ result?: unknown }>(entry);
    // A result is also copied as JSON text, and its words may all be keys or numbers.
    const asJson = body.result && typeof body.result !== 'string' ? [stringifyJson(body.result)] : [];
    for (const text of stringsIn(body, asJson)) {
      const phrase = text.trim().slice(0, PHRASE_LENGTH);
      // A copy may hold it inside JSON text.
      if (phrase && !notWords.has(text)) this.phrases.add(phrase).add(JSON.stringify(phrase).slice(1, -1));
    }
  }
}
