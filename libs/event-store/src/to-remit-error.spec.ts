import { setImmediate } from 'node:timers/promises';
import { ErrorCode, NatsError } from 'nats';
import { toRemitError } from './to-remit-error';

function convert(error) {
  const logger = { info: jest.fn(), warn: jest.fn(), error: jest.fn() };
  const { code, message } = toRemitError(error, logger as never);
  return { code, message, logged: logger.error.mock.calls.length };
}

it('tells a caller to retry work that a change of leader cut short', async () => {
  const aborted = await setImmediate(undefined, { signal: AbortSignal.abort() }).catch((error) => error);
  expect(convert(aborted)).toMatchObject({ code: 'UNAVAILABLE', logged: 0 });
});

it.each([ErrorCode.Timeout, ErrorCode.NoResponders, ErrorCode.ConnectionClosed])(
  'tells a caller to retry after the NATS error %s',
  (code) => {
    const message = expect.stringContaining(`NATS cannot be reached (${code})`);
    expect(convert(NatsError.errorForCode(code))).toEqual({ code: 'UNAVAILABLE', message, logged: 0 });
  },
);

it.each([new TypeError('secret'), new NatsError('secret', ErrorCode.BadSubject), 'secret', undefined])(
  'logs %p, and keeps it from the caller',
  (error) => {
    const message = expect.not.stringContaining('secret');
    expect(convert(error)).toEqual({ code: 'INTERNAL', message, logged: 1 });
  },
);
