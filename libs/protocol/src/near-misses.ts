import { distance } from 'fastest-levenshtein';
import { z } from 'zod';
import { quote } from './errors';
import { type Message, message } from './messages';

/**
 * The objects inside a message may carry the sender's own fields, so a misspelt `verifier` is no error. It would
 * turn verification off without a word, though, so a name that is close to a declared one earns a warning.
 */

type Shape = Record<string, z.ZodType>;

const MAX_WARNINGS = 10;
const MAX_NAME_LENGTH = 40;
/** Shorter names have ordinary words as neighbours, as `scope` has `scopes`. */
const DISTINCTIVE_LENGTH = 6;
const TWO_TYPOS_LENGTH = 8;

/** `parentTaskId`, `parent-task-id` and `parent_task` all have the stem of `parent_task_id`. */
const stemOf = (name: string): string =>
  name
    .toLowerCase()
    .replace(/[\s_.-]/g, '')
    .replace(/(?<=.)id$/, '');

/** What the command line's options and other job queues call a field, by stem. No typo leads from these to it. */
const SYNONYMS = new Map([
  ['after', 'depends_on'],
  ['dependencies', 'depends_on'],
  ['retry', 'retries'],
  ['maxretries', 'retries'],
  ['parent', 'parent_task_id'],
  ['paths', 'scope.paths'],
  ['scopepaths', 'scope.paths'],
  ['budgetusd', 'budget.usd'],
  ['budgettokens', 'budget.tokens'],
]);

/** The declared field that `name` is a synonym for, if the message leaves it out and the value would suit it. */
function synonymOf(name: string, shape: Shape, fields: Record<string, unknown>): string | undefined {
  const meant = SYNONYMS.get(stemOf(name));
  if (meant === undefined) return undefined;
  const [outer, inner] = meant.split('.') as [string, string?];
  const declared = inner ? (fields[outer] as Record<string, unknown> | undefined)?.[inner] : fields[outer];
  const value = inner ? { [inner]: fields[name] } : fields[name];
  return declared === undefined && shape[outer]?.safeParse(value).success ? meant : undefined;
}

const sortedLetters = (word: string): string => [...word].sort().join('');

/**
 * A letter that is missing, added or out of place is a typo. Other small changes can give another word, such
 * as `verified` or `headline`, so they count only if the value would suit the declared field.
 */
function isTypo(given: string, declared: string, valueSuits: () => boolean): boolean {
  if (Math.abs(given.length - declared.length) > 2) return false;
  const edits = distance(given, declared);
  if (edits > 2) return false;
  const swapped = edits === 2 && sortedLetters(given) === sortedLetters(declared);
  if (edits === 2 && !swapped) return declared.length >= TWO_TYPOS_LENGTH && valueSuits();
  const isClearTypo = swapped || edits === 0 || given.length !== declared.length;
  return (isClearTypo && declared.length >= DISTINCTIVE_LENGTH) || valueSuits();
}

function collect(schema: z.ZodType, value: unknown, path: string, warnings: string[]): void {
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodNullable)
    return collect(schema.unwrap() as z.ZodType, value, path, warnings);
  if (!(schema instanceof z.ZodObject) || typeof value !== 'object' || value === null) return;
  const shape: Shape = schema.shape;
  const fields = value as Record<string, unknown>;
  let absent: [name: string, stem: string][] | undefined;
  for (const name in fields) {
    const field = fields[name];
    if (Object.hasOwn(shape, name)) {
      if (typeof field === 'object') collect(shape[name] as z.ZodType, field, `${path}${name}.`, warnings);
    } else if (name.length <= MAX_NAME_LENGTH && warnings.length < MAX_WARNINGS) {
      absent ??= Object.keys(shape)
        .filter((each) => !(each in fields))
        .map((each) => [each, stemOf(each)]);
      const stem = stemOf(name);
      const [meant = synonymOf(name, shape, fields)] =
        absent.find(([each, declared]) =>
          isTypo(stem, declared, () => shape[each]!.safeParse(field).success),
        ) ?? [];
      if (meant)
        warnings.push(
          `${quote(path + name)} is carried as your own field and has no effect. Did you mean ${path}${meant}?`,
        );
    }
  }
}

const SCHEMAS = new Map<string, z.ZodType>(
  message.options.map((schema) => [schema.shape.type.value, schema]),
);

/** A warning for each of the sender's own fields that looks like a typo for one that the message leaves out. */
export function nearMisses(sent: Pick<Message, 'type'>): string[] {
  const warnings: string[] = [];
  collect(SCHEMAS.get(sent.type) as z.ZodType, sent, '', warnings);
  return warnings;
}
