import { type Input, type OperationName, operations, type Output, type ServiceName } from '#protocol';
import type { Command } from './decider-types';
import type { GatewayEvent } from './events';
import type { ErasureRequest } from './maintenance';
import type { LeasedMessage, HangUp, Poll } from './polls';
import type { CompletedUpload, Reservation } from './uploads';

type OnBehalf<In, Reply> = { command: Omit<Command<In>, 'operation'>; reply: Reply };
type WithNoCaller<In, Reply> = { command: { input: In }; reply: Reply };

/** What only a gateway asks of a service. `receive` differs here from the operation that agents call. */
export interface InternalCalls {
  receive: OnBehalf<Poll, LeasedMessage[]>;
  hangUp: OnBehalf<HangUp, unknown>;
  recordConnection: OnBehalf<object, unknown>;
  recordEvents: WithNoCaller<GatewayEvent[], object>;
  reserveUpload: OnBehalf<{ bytes?: number }, Reservation>;
  commitUpload: OnBehalf<CompletedUpload, { kept: string }>;
  releaseUpload: WithNoCaller<{ object: string }, object>;
  listSpentUploads: WithNoCaller<object, string[]>;
  locateMessage: WithNoCaller<{ ref: string }, number>;
  locateRecord: WithNoCaller<{ index: number }, number>;
  requestErasure: OnBehalf<ErasureRequest, { id: string }>;
}

const internalCalls = {
  hangUp: { service: 'router' },
  recordConnection: { service: 'router' },
  recordEvents: { service: 'gateway' },
  reserveUpload: { service: 'policy' },
  commitUpload: { service: 'policy' },
  releaseUpload: { service: 'policy' },
  listSpentUploads: { service: 'policy' },
  locateMessage: { service: 'router' },
  locateRecord: { service: 'audit' },
  requestErasure: { service: 'policy' },
} as const;

const calls = { ...operations, ...internalCalls };

export type ServiceCalls = {
  [Name in OperationName | keyof InternalCalls]: Name extends keyof InternalCalls
    ? InternalCalls[Name]
    : OnBehalf<Input<Name & OperationName>, Output<Name & OperationName>>;
};
export type CallName = keyof ServiceCalls;

/** The calls that one service must answer. */
export type CallsOf<Service extends ServiceName> = {
  [Name in CallName]: (typeof calls)[Name]['service'] extends Service ? Name : never;
}[CallName];

export const serviceOf = (name: CallName): ServiceName => calls[name].service;
