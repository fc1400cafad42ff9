import { type OperationName, type Output, stringifyJson, unwrap } from '#protocol';
import type { Api, ApiCall } from './api';
import { resultValue } from './raw-json';
import type { Session } from '../auth/sessions';

/** Runs an operation as a session's identity, under all the rules of any door, and throws its refusal. */
export async function callAs<Name extends OperationName>(
  api: Api,
  session: Session,
  operation: Name,
  params: object,
  more?: Partial<ApiCall>,
): Promise<Output<Name>> {
  const outcome = await api.call(session, { operation, text: stringifyJson(params), ...more });
  return resultValue(unwrap(outcome)) as Output<Name>;
}
