/** The log lacks something that it once held, or holds something else in its place. */
export class LogDamagedError extends Error {
  override readonly name = 'LogDamagedError';
}
