import type { CallToolResult } from '@modelcontextprotocol/server';
import { ExactNumber, isJsonObject, stringifyJson } from '#protocol';
import { headOf } from '#protocol/text';

/** Hosts cut a result at about 25,000 tokens, and no token is shorter than a byte. */
export const RESULT_BYTES = 24_000;
/** What is left for facts, beside the advice. */
export const FACT_BYTES = RESULT_BYTES - 3000;
/** A list or an object whose members would each get less than this is cut as one text. */
const MEMBER_BYTES = 160;
const MAX_CUT_DEPTH = 6;
const MARK_BYTES = 40;
const MAX_SOURCES = 3;
const LONE_SURROGATE = /\p{Surrogate}/gu;

/** The arguments with which `read_more` gives the whole of something. */
export type Source = Partial<Record<'ref' | 'task_id' | 'contract_id' | 'escalation_id' | 'field', string>>;

export interface Report {
  facts: object;
  /** What to do next. */
  advice?: string;
  /** Where the facts can be read whole, should they be cut. */
  sources?: Source[];
}

/** Model APIs refuse text with half a surrogate pair. */
const wellFormed = (text: string): string => text.replace(LONE_SURROGATE, '\ufffd');

export const bytesOf = (value: unknown): number => Buffer.byteLength(stringifyJson(value ?? null));

/** The longest start of `text` that takes at most `bytes` as a JSON string. */
export function headWithin(text: string, bytes: number): string {
  let head = headOf(text, bytes);
  for (let size; head !== '' && (size = bytesOf(head)) > bytes;)
    head = headOf(head, Math.min(head.length - 1, Math.floor((head.length * bytes) / size)));
  return head;
}

/** `value` within `bytes`. Small members stay whole, and the large ones share the rest equally. */
function fit(value: unknown, bytes: number, depth = 0): unknown {
  if (bytesOf(value) <= bytes) return value;
  const members = Array.isArray(value) || isJsonObject(value) ? Object.entries(value) : [];
  let room = bytes - bytesOf(members.map(([key]) => key)) - members.length;
  if (members.length === 0 || room / members.length < MEMBER_BYTES || depth === MAX_CUT_DEPTH) {
    const text = typeof value === 'string' ? value : stringifyJson(value);
    const head = headWithin(text, bytes - MARK_BYTES);
    return `${head}…[cut: ${text.length - head.length} more characters]`;
  }
  const bySize = members
    .map((member) => ({ member, size: bytesOf(member[1]) }))
    .sort((a, b) => a.size - b.size);
  bySize.forEach(({ member }, i) => {
    member[1] = fit(member[1], Math.floor(room / (bySize.length - i)), depth + 1);
    room -= bytesOf(member[1]);
  });
  return Array.isArray(value) ? members.map(([, item]): unknown => item) : Object.fromEntries(members);
}

function mapScalars(value: unknown, change: (scalar: unknown) => unknown): unknown {
  if (Array.isArray(value)) return value.map((item) => mapScalars(item, change));
  if (!isJsonObject(value) || value instanceof ExactNumber) return change(value);
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [wellFormed(key), mapScalars(item, change)]),
  );
}

const mendText = (scalar: unknown): unknown => (typeof scalar === 'string' ? wellFormed(scalar) : scalar);

/** A host parses `structuredContent` into doubles, so a number that would not survive that goes as text. */
const keepDigits = (scalar: unknown): unknown =>
  typeof scalar === 'bigint' || scalar instanceof ExactNumber ? stringifyJson(scalar) : scalar;

/** The sources of the values that may be cut, the longest first, since the advice names only a few. */
export const longestFirst = (values: [Source, unknown][]): Source[] =>
  values
    .map(([source, value]) => ({ source, bytes: bytesOf(value) }))
    .filter(({ bytes }) => bytes > MARK_BYTES)
    .sort((a, b) => b.bytes - a.bytes)
    .map(({ source }) => source);

function howToReadAll(sources: Source[]): string {
  const calls = sources
    .slice(0, MAX_SOURCES)
    .map((source) => stringifyJson(source))
    .join(' or ');
  const advice =
    calls &&
    ` For all of it, call read_more with ${calls}${sources.length > MAX_SOURCES ? ', and so on' : ''}.`;
  return `This result was cut where it says so.${advice}`;
}

/** One line of JSON, or one for each message, with its briefing below as plain text. */
function textOf(whole: Record<string, unknown>): string {
  const { advice, mail } = whole as { advice?: string; mail?: { briefing?: string }[] };
  if (!Array.isArray(mail)) return stringifyJson(whole);
  const blocks = mail.flatMap(({ briefing, ...item }, i) => [
    stringifyJson(i === 0 ? { advice, ...item } : item),
    ...(briefing ? [briefing] : []),
  ]);
  return blocks.join('\n\n') || (advice ?? '');
}

/** Hosts that get `structuredContent` show the model nothing else, so each form holds all, with the advice first. */
export function resultOf({ facts, advice, sources = [] }: Report): CallToolResult {
  const fitted = fit(facts, FACT_BYTES);
  const steps = [advice, fitted !== facts && howToReadAll(sources)].filter(Boolean).join(' ');
  const first = steps ? { advice: headWithin(steps, RESULT_BYTES - FACT_BYTES - MARK_BYTES) } : {};
  const whole = mapScalars({ ...first, ...(fitted as object) }, mendText) as Record<string, unknown>;
  return {
    content: [{ type: 'text', text: textOf(whole) }],
    structuredContent: mapScalars(whole, keepDigits),
  };
}

export const errorResultOf = (text: string): CallToolResult => ({
  isError: true,
  content: [{ type: 'text', text: wellFormed(fit(text, RESULT_BYTES) as string) }],
});
