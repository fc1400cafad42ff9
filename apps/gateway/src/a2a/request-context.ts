import type { Identity } from '#domain';
import type { Logger } from '#util';
import type { ArtifactReference, OperationName, Output, Params, TaskSummary } from '#protocol';
import type { ApiCall } from '../api/api';
import type { Upload } from '../artifacts/artifacts';
import type { TaskWatch } from './task-watch';
import type { A2aVersion } from './versions';

/** One A2A request: who calls which agent, and the bus as that caller may use it. */
export interface A2aRequestContext {
  agent: string;
  caller: Identity;
  /** Where the caller reaches this bus. */
  origin: string;
  version: A2aVersion;
  signature?: string;
  gone: AbortSignal;
  logger: Logger;
  call: <Name extends OperationName>(
    operation: Name,
    params: Params<Name>,
    more?: Partial<ApiCall>,
  ) => Promise<Output<Name>>;
  store(upload: Upload): Promise<ArtifactReference>;
  watch(taskId: string): TaskWatch;
  /** The caller waits for this task, which it has just created, until the request ends. */
  expect(taskId: string, watch: TaskWatch): void;
  /** What the caller has been shown of these tasks need not wait in its inbox too. */
  collect(tasks: TaskSummary[]): Promise<void>;
}
