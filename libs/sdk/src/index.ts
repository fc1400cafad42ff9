export type {
  ApprovalView,
  ContractView,
  Envelope,
  EnvelopePatch,
  Delivered,
  ErrorCode,
  Message,
  MessageOf,
  Notice,
  OperationName,
  Output,
  Params,
  UsageReport,
} from '#protocol';
export { RemitError } from '#protocol/errors';
export { parseJson, stringifyJson } from '#protocol/json';
export { ExactNumber } from '#protocol/numbers';
export { generateKeyPair } from '#protocol/signatures';
export type { Agent, AgentOptions } from './agent';
export { type ArtifactOptions, Artifacts } from './artifacts';
export { connect, type ConnectOptions } from './connect';
export { type Credentials, CredentialsError, type LiveCredentials, readCredentials } from './credentials';
export type { CallOptions } from '#protocol/calls';
export { HttpClient, type HttpOptions } from './transport/http-client';
export type { MessageHandler } from './inbox/message-queues';
export type { Check, CheckOptions, Ran, RunOptions } from './contracts/command-runner';
export { createTestContext, type TestContext, type TestRecord, type TestScript } from './test-context';
export * from './types';
export type { TokenSource } from './tokens';
