import { shorten } from './text';

/** Every error code, with the HTTP status that it travels under. */
export const ERROR_STATUS = {
  INVALID_MESSAGE: 400,
  INVALID_REQUEST: 400,
  UNAUTHENTICATED: 401,
  BAD_SIGNATURE: 401,
  FORBIDDEN: 403,
  SENDER_MISMATCH: 403,
  CANNOT_DELEGATE: 403,
  DEPTH_EXCEEDED: 403,
  SCOPE_EXCEEDED: 403,
  DELEGATION_CYCLE: 403,
  BUDGET_EXCEEDED: 403,
  NOT_FOUND: 404,
  UNKNOWN_RECIPIENT: 404,
  ID_REUSED: 409,
  AGENT_EXISTS: 409,
  TASK_EXISTS: 409,
  TASK_CLOSED: 409,
  TASK_WAITING: 409,
  INSTRUCTION_UNREAD: 409,
  PAUSED: 409,
  PARENT_REQUIRED: 409,
  CHILDREN_OPEN: 409,
  TOO_MANY_CHILDREN: 409,
  ALREADY_DECIDED: 409,
  CONTRACT_NOT_FINALIZED: 409,
  CONTRACT_CLOSED: 409,
  LEASE_LOST: 409,
  COMMAND_MISMATCH: 409,
  COMMAND_SET_FROZEN: 409,
  NOT_APPROVED: 409,
  TOO_LARGE: 413,
  CONTRACT_REJECTED: 422,
  RATE_LIMITED: 429,
  INBOX_FULL: 429,
  INTERNAL: 500,
  UNAVAILABLE: 503,
  STORAGE_FULL: 503,
} as const;

export type ErrorCode = keyof typeof ERROR_STATUS;

export interface ErrorDetail {
  code: string;
  field: string;
  message: string;
}

export interface ErrorBody {
  code: ErrorCode;
  /** Names the cause and the way out. */
  message: string;
  details?: ErrorDetail[];
  retry_after_ms?: number;
}

/** How a call ended, in the form that crosses a wire. */
export type Outcome<Result = unknown> = { result: Result; error?: undefined } | { error: ErrorBody };

/** The bus said no. Services throw it, doors render it, and the SDK throws it again. */
export class RemitError extends Error {
  override readonly name = 'RemitError';
  readonly details?: ErrorDetail[];
  readonly retry_after_ms?: number;

  constructor(
    readonly code: ErrorCode,
    message: string,
    more: Pick<ErrorBody, 'details' | 'retry_after_ms'> = {},
  ) {
    super(message);
    this.details = more.details;
    this.retry_after_ms = more.retry_after_ms;
  }

  static from(body: ErrorBody): RemitError {
    return new RemitError(body.code, body.message, body);
  }

  toJSON(): ErrorBody {
    const { code, message, details, retry_after_ms } = this;
    return { code, message, details, retry_after_ms };
  }
}

/** Whether the very same call will succeed later, so that a sender's later calls must wait behind it. */
export const isTransient = (code: ErrorCode): boolean => code === 'UNAVAILABLE' || code === 'RATE_LIMITED';

export function unavailable(cause: string): RemitError {
  return new RemitError('UNAVAILABLE', `${cause} Retry with the same id.`, { retry_after_ms: 250 });
}

export function unwrap<Result>(outcome: Outcome<Result>): Result {
  if (outcome.error) throw RemitError.from(outcome.error);
  return outcome.result;
}

/** Quotes a user's text inside an error message, shortened so that an error stays small. */
export function quote(text: string): string {
  return JSON.stringify(shorten(text, 200));
}
