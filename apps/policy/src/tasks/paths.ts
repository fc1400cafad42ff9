import { posix, win32 } from 'node:path';

/** The bus does not know which system an agent runs on, so a path's own form says whether it is a Windows one. */

/** `\\?\`, `\\.\` and `\??\` before a drive or `UNC\`, once the backslashes are turned. */
const DEVICE_PREFIX = /^(?:\/\/[?.]|\/\?\?)\/(?:(?=[a-z]:)|(unc\/))/i;
/** A drive, or a server and a share. */
const WINDOWS_ROOT = /^(?:[a-z]:|\/\/[^/]+\/[^/])/i;

/** Windows ignores the dots and spaces that end a name. */
function trimName(name: string): string {
  if (/^\.\.? *$/.test(name)) return name.trimEnd();
  let end = name.length;
  while (name[end - 1] === '.' || name[end - 1] === ' ') end--;
  return name.slice(0, end);
}

function normalizeWindowsPath(path: string): string {
  const resolved = win32.normalize(path.split('/').map(trimName).join('/')).replaceAll('\\', '/');
  return resolved.replace(/^[a-z]:/, (drive) => drive.toUpperCase());
}

/** The spelling that the bus stores and shows: forward slashes, and no `.`, `..` or device prefix. */
export function normalizePath(given: string): string {
  const path = given
    .replaceAll('\\', '/')
    .replace(DEVICE_PREFIX, (_prefix, unc?: string) => (unc ? '//' : ''));
  const resolved = WINDOWS_ROOT.test(path) ? normalizeWindowsPath(path) : posix.normalize(path);
  return resolved.replace(/(?<!^|^[A-Z]:)\/$/, '');
}

/** Equal for any two spellings of one path. Letter case counts, except on a Windows drive or share. */
export function comparablePath(given: string): string {
  const path = normalizePath(given);
  return WINDOWS_ROOT.test(path) ? path.toLowerCase() : path;
}
