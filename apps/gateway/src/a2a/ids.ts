import { hash } from 'node:crypto';
import type { TaskSummary } from '#protocol';

/** Ids follow from the request, so a repeated one names the same task at any gateway, however much later. */

const digest = (length: number, ...parts: string[]): string =>
  hash('sha256', JSON.stringify(parts), 'hex').slice(0, length);

/** The bus's id for an A2A message. */
export const messageIdOf = (caller: string, agent: string, messageId: string): string =>
  `a2a-${digest(24, caller, agent, messageId)}`;

/** The id ends in a hash of its context id, so that a list can be filtered without reading each task. */
export const taskIdOf = (messageId: string, contextId: string): string =>
  `${messageId}-${digest(12, contextId)}`;

export const cameThroughA2a = (taskId: string): boolean => /^a2a-[0-9a-f]{24}-[0-9a-f]{12}$/.test(taskId);

/** The context of a task that came through another door is its tree. */
export const isInContext = ({ id, root_task_id }: TaskSummary, contextId: string): boolean =>
  cameThroughA2a(id) ? id.endsWith(digest(12, contextId)) : root_task_id === contextId;
