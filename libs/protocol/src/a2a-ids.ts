import { hash } from 'node:crypto';

/** The ids of A2A tasks follow from the request, so a repeated one names the same task at any gateway, however much later. */

const CONTEXT_KEY_LENGTH = 12;

const digest = (length: number, ...parts: string[]): string =>
  hash('sha256', JSON.stringify(parts), 'hex').slice(0, length);

/** The bus's id for an A2A message. */
export const messageIdOf = (caller: string, agent: string, messageId: string): string =>
  `a2a-${digest(24, caller, agent, messageId)}`;

/** The id ends in a hash of its context id, so that a list can be filtered without reading each task. */
export const taskIdOf = (messageId: string, contextId: string): string =>
  `${messageId}-${contextKeyOf(contextId)}`;

export const cameThroughA2a = (taskId: string): boolean => /^a2a-[0-9a-f]{24}-[0-9a-f]{12}$/.test(taskId);

export const contextKeyOf = (contextId: string): string => digest(CONTEXT_KEY_LENGTH, contextId);

/** The context of a task that came through another door is its tree. */
export const contextKeyOfTask = (taskId: string, rootTaskId = taskId): string =>
  cameThroughA2a(taskId) ? taskId.slice(-CONTEXT_KEY_LENGTH) : contextKeyOf(rootTaskId);
