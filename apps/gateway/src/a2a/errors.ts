import { A2A_ERROR_CODE, A2AError, RequestMalformedError, toJsonRpcError } from '@a2a-js/sdk/errors';
import type { Logger } from '#util';
import { toRemitError } from '#event-store';
import { type ErrorBody, RemitError } from '#protocol';

/** JSON-RPC's code for an error of the server's own. A2A's begin one below. */
const REFUSED = -32000;

export interface RpcError {
  code: number;
  message: string;
  data?: object[];
}

/** Gives an identity with a key the text to sign, which is the message that the log will keep. */
export class SignatureNeeded extends RemitError {
  constructor(
    caller: string,
    readonly text: string,
  ) {
    super(
      'BAD_SIGNATURE',
      `${caller} has a key, so it must sign. Sign the text in this error's metadata.sign, ` +
        'and repeat the request with the signature, in base64, in the Remit-Signature header.',
    );
  }
}

export const malformed = (message: string): A2AError => new RequestMalformedError(message);

/** `refusal` is set where the bus said no for a reason that A2A has no code for. */
export function toRpcError(cause: unknown, logger: Logger): { error: RpcError; refusal?: ErrorBody } {
  if (cause instanceof A2AError) return { error: toJsonRpcError(cause) };
  const refusal = toRemitError(cause, logger).toJSON();
  const { code: reason, message, retry_after_ms } = refusal;
  const metadata = {
    retry_after_ms: retry_after_ms?.toString(),
    sign: cause instanceof SignatureNeeded ? cause.text : undefined,
  };
  const data = [{ '@type': 'type.googleapis.com/google.rpc.ErrorInfo', reason, domain: 'remit', metadata }];
  if (['INVALID_MESSAGE', 'INVALID_REQUEST', 'ID_REUSED'].includes(reason))
    return { error: { code: A2A_ERROR_CODE.INVALID_PARAMS, message, data } };
  return {
    error: { code: reason === 'INTERNAL' ? A2A_ERROR_CODE.INTERNAL_ERROR : REFUSED, message, data },
    refusal,
  };
}

/** For `catch`: turns one of the bus's refusals into another error. */
export const onRefusal =
  (code: ErrorBody['code'], instead: (message: string) => Error) =>
  (error: unknown): never => {
    throw isRefusal(error, code) ? instead(error.message) : error;
  };

export const isRefusal = (error: unknown, code: ErrorBody['code']): error is RemitError =>
  error instanceof RemitError && error.code === code;

/** For `catch`. */
export function undefinedIfNotFound(error: unknown): undefined {
  if (!isRefusal(error, 'NOT_FOUND')) throw error;
}
