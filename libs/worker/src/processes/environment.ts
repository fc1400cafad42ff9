import { accessSync, constants, existsSync, statSync } from 'node:fs';
import { delimiter, resolve } from 'node:path';
import type { LiveCredentials } from '#sdk/credentials';
import { currentToken } from '#sdk/tokens';
import { ConfigurationError } from '../errors';

/** Remit's own settings, and what would turn a task's git commands on another checkout. */
const WITHHELD = /^(REMIT_|GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR)$)/;
const SCRIPT = /\.([cm]?[jt]s|py|rb|pl|php|sh|jar)$/;

/** Takes the credentials out of this process's environment, so that nothing it starts inherits them. */
export async function scrubEnvironment({ token: source, privateKey }: LiveCredentials): Promise<void> {
  const token = await currentToken(source);
  const secrets = privateKey ? [token, privateKey] : [token];
  for (const [name, value = ''] of Object.entries(process.env))
    if (WITHHELD.test(name) || secrets.some((secret) => value.includes(secret))) delete process.env[name];
}

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** A program's absolute path. A worker that could not start its agent would fail every task in the queue. */
export function findProgram(name: string): string {
  const folders = name.includes('/') ? ['.'] : (process.env.PATH ?? '').split(delimiter);
  const found = folders.map((folder) => resolve(folder, name)).find(isProgram);
  if (found) return found;
  throw new ConfigurationError(`There is no program ${JSON.stringify(name)}, or it is not executable.`);
}

/** `python3 agent.py` runs in a task's folder, which lacks a script that is not committed or is elsewhere. */
export const findScripts = (args: readonly string[], taskFolder: string): string[] =>
  args.map((arg) =>
    SCRIPT.test(arg) && existsSync(arg) && !existsSync(resolve(taskFolder, arg)) ? resolve(arg) : arg,
  );
