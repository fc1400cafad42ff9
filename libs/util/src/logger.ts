/**
 * Where the library reports. Report each failure that is retried or passed over as `warn({ err }, message)`:
 * the logger counts it and bounds its rate. The message becomes a metric's label, so it must be a fixed text.
 */
export interface Logger {
  debug(facts: object, message: string): void;
  info(facts: object, message: string): void;
  warn(facts: object, message: string): void;
  error(facts: object, message: string): void;
}
