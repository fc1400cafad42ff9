import type { OperationName, operations } from '#protocol';

type SignedOperation = {
  [Name in OperationName]: (typeof operations)[Name] extends { signed: unknown } ? Name : never;
}[OperationName];

// Clients start faster without the schemas, so the compiler holds this list equal to the definitions.
const SIGNED: Record<SignedOperation, true> = {
  send: true,
  finalizeContract: true,
  verifyContract: true,
  signApproval: true,
};

export const isSigned = (operation: OperationName): boolean => operation in SIGNED;

/** A pause before retry number `attempt`, from 0. The jitter keeps a crowd from coming back as one. */
export const backoffMs = (attempt: number): number =>
  Math.min(5000, 100 * 2 ** attempt) * (0.5 + Math.random() / 2);
