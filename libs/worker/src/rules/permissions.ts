import { shorten } from '#protocol/text';
import type { Action } from '../agents/hosted-agent';
import { type AllowList, asPlainCommand } from './allow-list';
import { type FileScope, followLinks } from './file-scope';

const SHOWN_LENGTH = 2000;

export interface Rules {
  scope: FileScope;
  allowed: AllowList;
  credentialsFile?: string;
}

export type Decision =
  | { is: 'allowed' }
  | { is: 'refused'; reason: string }
  /** A human must sign this plain command. */
  | { is: 'approval'; command: string }
  /** No rule can judge it, and it is no command, so a human is asked in words. */
  | { is: 'question' };

export const describeAction = ({ kind, title, text, paths }: Action): string =>
  shorten(
    kind === 'command'
      ? (text ?? title)
      : [title, ...paths.filter((path) => !title.includes(path))].join(' '),
    SHOWN_LENGTH,
  );

/** What becomes of an agent's request to take a step. */
export function decide({ kind, paths, text }: Action, { scope, allowed, credentialsFile }: Rules): Decision {
  if (credentialsFile && paths.some((path) => followLinks(scope.root, path) === credentialsFile))
    return { is: 'refused', reason: "it is the worker's credentials file" };
  const staysInFolder = paths.every((path) => scope.locate(path) !== undefined);
  switch (kind) {
    case 'read':
    case 'search':
      return staysInFolder ? { is: 'allowed' } : { is: 'refused', reason: "it is outside the task's folder" };
    case 'edit':
      if (paths.length === 0) return { is: 'refused', reason: 'it names no file' };
      return paths.every((path) => scope.permitsWrite(path))
        ? { is: 'allowed' }
        : { is: 'refused', reason: "it is outside the task's scope" };
    case 'command':
      if (!text?.trim()) return { is: 'question' };
      return staysInFolder && allowed.covers(text)
        ? { is: 'allowed' }
        : { is: 'approval', command: asPlainCommand(text) };
    case 'other':
      return { is: 'question' };
  }
}
