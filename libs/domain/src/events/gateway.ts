import type { Login } from '#protocol';

/** Who called, through which door, and from where. */
export interface Origin {
  /** Absent where the token belongs to no identity. */
  agent?: string;
  door: string;
  /** The client's IP address. Of calls over NATS, only the login has one. */
  address?: string;
  /** The issuer and subject of the caller's JWT. */
  login?: Login;
}

/** A flood, counted so that it cannot fill the disk. */
export interface Summary {
  type: 'refusals.summarized' | 'access.summarized';
  agent?: string;
  since: string;
  counts: Record<string, number>;
}

/** The gateway's facts. */
export type GatewayEvent =
  /** `target` is the id that it named, by which the erasure of a task finds a message that quotes its text. */
  | (Origin & {
      type: 'request.refused';
      operation: string;
      code: string;
      message: string;
      task_id?: string;
      target?: string;
    })
  | (Origin & { type: 'access.login' })
  /** An overseer was shown what people or agents wrote. `target` is the id that it asked for. */
  | (Origin & { type: 'access.read'; operation: string; target?: string })
  | (Origin & { type: 'access.export'; operation: string; target?: string; bodies: boolean })
  | Summary;
