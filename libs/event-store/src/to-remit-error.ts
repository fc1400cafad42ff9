import { ErrorCode } from 'nats';
import { RemitError, unavailable } from '#protocol/errors';
import type { Logger } from '#util';

const NATS_OUTAGES: unknown[] = [
  ErrorCode.Timeout,
  ErrorCode.NoResponders,
  ErrorCode.Disconnect,
  ErrorCode.ConnectionClosed,
  ErrorCode.ConnectionDraining,
];

/**
 * An outage is `UNAVAILABLE`, which clients retry. Anything else is a fault of ours: it is logged here, and the
 * caller learns nothing of the inside.
 */
export function toRemitError(error: unknown, logger: Logger): RemitError {
  if (error instanceof RemitError) return error;
  const { name, code, message } = Object(error) as NodeJS.ErrnoException;
  if (name === 'AbortError') return unavailable('The service stopped or changed leader meanwhile.');
  if (name === 'NatsError' && NATS_OUTAGES.includes(code))
    return unavailable(`NATS cannot be reached (${message}).`);
  logger.error({ err: error }, 'a request failed');
  return new RemitError('INTERNAL', "The bus failed on this request. The service's log has the cause.");
}
