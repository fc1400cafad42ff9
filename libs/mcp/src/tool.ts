import { z } from 'zod';
import { label, stringifyJson } from '#protocol';
import type { CallOperation } from '#protocol/calls';
import type { PoolMember } from '#protocol/inbox-peek';

/** The bus, as one identity reaches it. */
export interface BusAccess {
  call: CallOperation;
  /** Unset for a client that has no session. */
  member?: PoolMember;
  /** Gets the receipt of each task that is claimed, where the host keeps its lease alive. */
  onClaim?: (receipt: string) => void;
  download(sha256: string): Promise<AsyncIterable<Uint8Array>>;
}

export interface Tool<Input extends z.ZodObject = z.ZodObject> {
  description: string;
  input: Input;
  readOnly?: true;
  /** Returns what the model reads. A refusal is thrown. */
  run(input: z.output<Input>, bus: BusAccess): Promise<string>;
}

export const tool = <Input extends z.ZodObject>(definition: Tool<Input>): Tool => definition;

/** MCP clients give up on a call after 60 s. */
export const MAX_WAIT_SECONDS = 50;

/** A longer wait is shortened instead of refused, since the model can simply wait again. */
export const waitSeconds = (usual: number): z.ZodType<number, number | undefined> =>
  z
    .number()
    .min(0)
    .default(usual)
    .describe(`How long to wait; no wait lasts more than ${MAX_WAIT_SECONDS} s.`)
    .transform((seconds) => Math.min(seconds, MAX_WAIT_SECONDS));

export const turn = z
  .int()
  .min(1)
  .optional()
  .describe('The turn shown with the task, so that a stale write is refused.');

export const messageId = label
  .optional()
  .describe('Your own id for it. Calling again with the same one sends nothing twice.');

/** Facts as JSON, then what to do next. */
export const report = (facts: unknown, advice?: string): string =>
  advice ? `${stringifyJson(facts)}\n\n${advice}` : stringifyJson(facts);
