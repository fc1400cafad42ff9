export { ConfigurationError } from './errors';
export type { Runtime, RuntimeOptions } from './runtime';
export { type AgentChoice, startVerifier, startWorker, type WorkerOptions } from './worker';
