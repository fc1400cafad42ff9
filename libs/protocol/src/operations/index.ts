import type { z } from 'zod';
import { agentOperations } from './agents';
import { budgetOperations } from './budgets';
import { contractOperations } from './contracts';
import { approvalOperations } from './approvals';
import { auditOperations } from './audit';
import { overviewOperations } from './overview';
import { artifactOperations } from './artifacts';
import { erasureOperations } from './erasures';
import { escalationOperations } from './escalations';
import { mailOperations } from './mail';
import { taskOperations } from './tasks';
import { teamOperations } from './teams';

export * from './agents';
export * from './budgets';
export * from './contracts';
export * from './approvals';
export * from './audit';
export * from './overview';
export * from './artifacts';
export * from './erasures';
export * from './escalations';
export * from './mail';
export * from './operation';
export * from './tasks';
export * from './team-names';
export * from './teams';

/** Every operation of the bus, by its OpenAPI `operationId`. */
export const operations = {
  ...agentOperations,
  ...teamOperations,
  ...mailOperations,
  ...taskOperations,
  ...budgetOperations,
  ...escalationOperations,
  ...contractOperations,
  ...approvalOperations,
  ...auditOperations,
  ...overviewOperations,
  ...artifactOperations,
  ...erasureOperations,
};

export type OperationName = keyof typeof operations;

/** What a caller passes. */
export type Params<Name extends OperationName> = z.input<(typeof operations)[Name]['input']>;
/** What a service gets: checked, with the defaults filled in. */
export type Input<Name extends OperationName> = z.output<(typeof operations)[Name]['input']>;
export type Output<Name extends OperationName> = z.output<(typeof operations)[Name]['output']>;

export const isOperationName = (name: string): name is OperationName => Object.hasOwn(operations, name);
