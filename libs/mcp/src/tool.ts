import { z } from 'zod';
import { label } from '#protocol';
import type { CallOperation } from '#protocol/calls';
import type { PoolMember } from '#protocol/inbox-peek';
import type { Report, Source } from './results';

/** The bus, as one identity reaches it. */
export interface BusAccess {
  call: CallOperation;
  /** Unset for a client that has no session. */
  member?: PoolMember;
  /** Gets the receipt of each task that is claimed, where the host keeps its lease alive. */
  onClaim?: (receipt: string) => void;
  download(sha256: string): Promise<AsyncIterable<Uint8Array>>;
  /** Runs an approved set and resolves to its output. Unset where the tools are not on the model's machine. */
  runApproved?: (approvalId: string) => Promise<string>;
}

export interface Tool<Input extends z.ZodObject = z.ZodObject> {
  description: string;
  input: Input;
  readOnly?: true;
  destructive?: true;
  /** Listed only for an identity that may delegate. */
  forDelegators?: true;
  /** Returns what the model reads. A refusal is thrown. */
  run(input: z.output<Input>, bus: BusAccess): Promise<Report>;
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
    .transform((seconds) => Math.min(seconds, MAX_WAIT_SECONDS));

/** The turn shown with the task, so that a stale write is refused. */
export const turn = z.int().min(1).optional();

/** The server's instructions say what it is for, once for all tools. */
export const messageId = label.optional();

export const report = (facts: object, advice?: string, ...sources: Source[]): Report => ({
  facts,
  advice,
  sources,
});

export const withAdvice = (outcome: Report, ...more: (string | undefined)[]): Report => ({
  ...outcome,
  advice: [outcome.advice, ...more].filter(Boolean).join(' '),
});
