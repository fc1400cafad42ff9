/**
 * Injection tokens for what has no class of its own. `Settings`, `ServiceLogger`, `Metrics`, `EventLog`,
 * `NatsConnections`, `ProcessControl`, `LocalLeaders` and the service's `Host` are injected by their classes.
 */

/** The `NatsConnection` of the services' own account. */
export const NATS = Symbol('NATS');
/** The user name that `NATS` logged in with. */
export const NATS_LOGIN = Symbol('NATS_LOGIN');
/** `Stores`: the log, Redis, and the buckets for leases and snapshots. */
export const STORES = Symbol('STORES');
/** The service's `ServiceSpec`. */
export const SPEC = Symbol('SPEC');
