import type { OperationName, Output, Params } from './operations';

export interface CallOptions {
  /** Makes a write harmless to repeat from another process. Default: a new one, kept across retries. */
  idempotencyKey?: string;
}

/** Calls any operation of the bus as one identity, and throws its refusal as a `RemitError`. */
export type CallOperation = <Name extends OperationName>(
  operation: Name,
  params: Params<Name>,
  options?: CallOptions,
) => Promise<Output<Name>>;
