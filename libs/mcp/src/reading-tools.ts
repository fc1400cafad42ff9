import { z } from 'zod';
import { isJsonObject, label, quote, RemitError, stringifyJson } from '#protocol';
import type { CallOperation } from '#protocol/calls';
import { hashIn } from '#protocol/citations';
import { taskDependencies } from '#protocol/task-history';
import { FACT_BYTES, headWithin, type Source } from './results';
import { report, tool } from './tool';

/** Reading, a slice at a time, what is too long for one result. */

/** The rest is for the name and the type. */
const SLICE_BYTES = FACT_BYTES - 2000;
const offset = z.int().min(0).default(0);

async function slice(content: AsyncIterable<Uint8Array>, start: number, length: number): Promise<Buffer> {
  const parts: Uint8Array[] = [];
  let at = 0;
  for await (const chunk of content) {
    if (at + chunk.length > start) parts.push(chunk.subarray(Math.max(0, start - at), start + length - at));
    if ((at += chunk.length) >= start + length) break;
  }
  return Buffer.concat(parts);
}

/** Where to end a slice of `read`: on a whole character, and early enough to fit once JSON has escaped it. */
function endOfSlice(read: Buffer): number {
  for (let length = Math.min(read.length, SLICE_BYTES); ; length = Math.floor(length * 0.8)) {
    let end = length;
    while (end > length - 3 && ((read[end] ?? 0) & 0xc0) === 0x80) end--;
    if (Buffer.byteLength(JSON.stringify(read.toString('utf8', 0, end))) <= SLICE_BYTES + 2) return end;
  }
}

async function readSource(
  call: CallOperation,
  { ref, task_id, contract_id, escalation_id }: Source,
): Promise<object> {
  if (ref) return (await call('getMessage', { ref })).message;
  if (task_id) return call('getTask', { id: task_id });
  if (contract_id) return call('getContract', { contract_id, timeline_before: 0 });
  if (escalation_id) return call('getEscalation', { id: escalation_id });
  throw new RemitError('INVALID_REQUEST', 'Give one of ref, task_id, contract_id and escalation_id.');
}

function fieldOf(whole: object, path: string): unknown {
  return path.split('.').reduce<unknown>((value, key) => {
    const holder = isJsonObject(value) || Array.isArray(value) ? value : {};
    if (Object.hasOwn(holder, key)) return Reflect.get(holder, key);
    throw new RemitError(
      'INVALID_REQUEST',
      `There is no field ${quote(path)}. Leave it out to read them all.`,
    );
  }, whole);
}

/** A line for each, read only as far as `length`, since a task may have a thousand. */
async function dependencyLines(call: CallOperation, taskId: string, length: number): Promise<string> {
  let lines = '';
  for await (const dependency of taskDependencies(call, taskId))
    if ((lines += `${stringifyJson(dependency)}\n`).length > length) break;
  return lines;
}

/** At least the first `length` characters of what `source` names. */
async function readText(call: CallOperation, source: Source, length: number): Promise<string> {
  const { task_id, field } = source;
  if (task_id && field === 'dependencies') return dependencyLines(call, task_id, length);
  const whole = await readSource(call, source);
  const value = field ? fieldOf(whole, field) : whole;
  return typeof value === 'string' ? value : stringifyJson(value);
}

export const readingTools = {
  read_more: tool({
    description: 'Read all of a result that was cut.',
    input: z.strictObject({
      ref: label.optional(),
      task_id: label.optional(),
      contract_id: label.optional(),
      escalation_id: label.optional(),
      field: label.optional(),
      offset,
    }),
    readOnly: true,
    run: async ({ offset, ...source }, { call }) => {
      const all = await readText(call, source, offset + SLICE_BYTES);
      // One character can be longer than a slice, as a letter under a pile of accents is.
      const text = headWithin(all.slice(offset), SLICE_BYTES) || all.slice(offset, offset + SLICE_BYTES / 8);
      const next_offset = offset + text.length < all.length ? offset + text.length : null;
      const goOn = `For the next part, call read_more with ${stringifyJson({ ...source, offset: next_offset })}.`;
      return report({ next_offset, text }, next_offset === null ? undefined : goOn);
    },
  }),

  read_artifact: tool({
    description: 'Read an /api/v1/artifacts/ url as text.',
    input: z.strictObject({ url: z.string().max(2000), offset }),
    readOnly: true,
    run: async ({ url, offset }, bus) => {
      const { sha256, bytes, media_type, name } = await bus.call('getArtifact', { sha256: hashIn(url) });
      const read = await slice(await bus.download(sha256), offset, SLICE_BYTES + 1);
      const end = endOfSlice(read);
      const next_offset = offset + end < bytes ? offset + end : null;
      return report({ name, media_type, bytes, next_offset, text: read.toString('utf8', 0, end) });
    },
  }),
};
