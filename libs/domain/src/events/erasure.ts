import type { ServiceName } from '#protocol';

/** What the bodies were a part of, so that each service can blank what it derived from them. */
export interface ErasedParts {
  /** The tasks whose reason for closing is among them. */
  closings: string[];
  contracts: string[];
  /** The approvals whose reason for being refused is among them. */
  refusals: string[];
  /** The messages that their sender's id still stands for. */
  messages: { from: string; id: string; ref: string; hops?: number }[];
}

/** Policy's facts about erasures, in the order in which they come. */
export type ErasureEvent =
  /** The body is `{reason}`. `start` is the position of the message or the record, or of the task's delegation. */
  | {
      type: 'erasure.requested';
      erasure_id: string;
      by: string;
      task_id?: string;
      ref?: string;
      record?: number;
      start: number;
    }
  /**
   * These bodies are about to be erased: the `body_sha256` of each, and its event's position. An export may lack
   * a body only if such a record names it.
   */
  | ({
      type: 'erasure.recorded';
      erasure_id: string;
      by: string;
      bodies: string[];
      positions: number[];
    } & ErasedParts)
  | { type: 'erasure.completed'; erasure_id: string; by: string; bodies: number; artifacts: number };

/** Says nothing. A service's last message is the fence for its next, so it needs a newer one before that is deleted. */
export interface FenceMoved {
  type: 'service.fence_moved';
  service: ServiceName;
}
