import type { ErrorCode, RemitError } from '#protocol/errors';

const RETRYABLE_CODES: ErrorCode[] = [
  'UNAVAILABLE',
  'RATE_LIMITED',
  'INBOX_FULL',
  'STORAGE_FULL',
  'INTERNAL',
  'UNAUTHENTICATED',
  'INSTRUCTION_UNREAD',
];

/** Whether an error is no fault of the handler's work, so that its task is delivered again instead of failing. */
export const isRetryable = (error: unknown): boolean => RETRYABLE_CODES.includes((error as RemitError).code);
