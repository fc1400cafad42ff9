import type { NatsError } from 'nats';

export const REQUEST_TIMEOUT_MS = 2000;

export const jetStreamCode = (error: unknown): number | undefined => (error as NatsError).api_error?.err_code;
export const STREAM_NOT_FOUND = 10059;
export const MESSAGE_NOT_FOUND = 10037;
