/** An option of a worker or a verifier that cannot be used. */
export class ConfigurationError extends Error {
  override readonly name = 'ConfigurationError';
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));
