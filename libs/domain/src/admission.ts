import type { Payload } from '#event-store';
import {
  check,
  invalid,
  type InvalidCode,
  type Message,
  type Operation,
  type OperationName,
  operations,
  quote,
  readObject,
  RemitError,
  verifySignature,
} from '#protocol';
import type { Identity } from './identities';
import { cutToOutline } from './outline';
import { CONFINEMENT } from './confinement';

/** A call as the gateway received it, before any check. */
export interface Request {
  /** The JSON body, exactly. */
  text?: string;
  /** What the door took from elsewhere, such as a path and a query. */
  params?: Record<string, unknown>;
  signature?: string;
  /** The key that the signature is already known to be right for. Never taken from a caller. */
  signedWith?: string;
}

export interface Admitted {
  input: unknown;
  body?: Payload;
}

const SIGNATURE = /^[A-Za-z0-9+/]{86}(==)?$/;

export const invalidCodeOf = (name: string): InvalidCode =>
  name === 'send' ? 'INVALID_MESSAGE' : 'INVALID_REQUEST';

/** The checks that need no state but the caller's identity. They are the same at every door and the drop box. */
export function admit(
  name: OperationName,
  request: Request,
  identity: Identity,
  requireSignatures: boolean,
): Admitted {
  const operation: Operation = operations[name];
  const { text, params, signature } = request;
  const code = invalidCodeOf(name);
  if (!operation.roles.includes(identity.role)) {
    const needed = operation.roles.join(' or ');
    throw new RemitError(
      'FORBIDDEN',
      `${name} needs the role ${needed}, and ${identity.id} is ${identity.role}.`,
    );
  }
  if (identity.team && CONFINEMENT[name] === 'global')
    throw new RemitError(
      'FORBIDDEN',
      `${name} concerns the whole bus, so it needs an identity with no team.`,
    );
  const fields = text ? readObject(text, code) : {};
  const input = check(operation.input, params ? merge(fields, params, code) : fields, code);
  if (name === 'send' && fields.from !== undefined && fields.from !== identity.id) {
    const claimed = quote(fields.from as string);
    throw new RemitError('SENDER_MISMATCH', `from is ${claimed}, but the credentials are ${identity.id}'s.`);
  }
  if (!operation.signed) return { input, body: operation.keepsBody && { text: text || '{}' } };
  const payload = { text: text || '{}', signature };
  checkSignature(request, identity, requireSignatures);
  const unnamed = signature ? operation.signed.filter((field) => fields[field] === undefined) : [];
  if (unnamed.length > 0) {
    const message = (field: string): string =>
      `${field} is required in a signed body, so that it serves only once`;
    throw invalid(
      code,
      unnamed.map((field) => ({ code: 'MISSING_FIELD', field, message: message(field) })),
    );
  }
  return { input: name === 'send' ? cutToOutline(input as Message) : input, body: payload };
}

function merge(fields: Record<string, unknown>, params: Record<string, unknown>, code: InvalidCode): object {
  for (const [field, value] of Object.entries(params)) {
    if (Object.hasOwn(fields, field) && fields[field] !== value) {
      throw invalid(code, [
        { code: 'FIELD_VALUE', field, message: `${field} in the body differs from the URL's` },
      ]);
    }
  }
  return { ...fields, ...params };
}

function checkSignature(
  { text = '', signature, signedWith }: Request,
  { id, public_key }: Identity,
  required: boolean,
): void {
  const refuse = (why: string): never => {
    throw new RemitError('BAD_SIGNATURE', why);
  };
  if (!public_key) {
    if (required)
      refuse(`This bus requires signatures and ${id} has no key. An admin must set its public_key.`);
    if (signature)
      refuse(`${id} has no public_key to check a signature against. Leave it out, or have a key set.`);
  } else if (!signature) {
    refuse(
      `${id} has a key, so it must sign: put the body's Ed25519 signature, in base64, in Remit-Signature.`,
    );
  } else if (
    !SIGNATURE.test(signature) ||
    (signedWith !== public_key && !verifySignature(text, signature, public_key))
  ) {
    refuse(`The signature does not match the body and ${id}'s key. Sign the exact bytes that you send.`);
  }
}
