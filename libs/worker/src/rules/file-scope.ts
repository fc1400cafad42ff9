import { lstatSync, readlinkSync } from 'node:fs';
import { dirname, isAbsolute, join, relative, resolve } from 'node:path';

/** As many as Linux follows. */
const MAX_LINKS = 40;

function linkTarget(path: string): string | undefined {
  try {
    return readlinkSync(path);
  } catch {
    return undefined;
  }
}

/** Where a write to `path` would land. Unlike `realpath`, it works for a file that does not exist yet. */
export function followLinks(from: string, path: string): string | undefined {
  const names = path.split('/');
  let at = isAbsolute(path) ? '/' : from;
  for (let links = 0; names.length > 0;) {
    const name = names.shift() as string;
    const next = name === '..' ? dirname(at) : join(at, name);
    const target = linkTarget(next);
    if (target === undefined) at = next;
    else if (++links > MAX_LINKS) return undefined;
    else {
      if (isAbsolute(target)) at = '/';
      names.unshift(...target.split('/'));
    }
  }
  return at;
}

/** A task's `scope.paths`, applied to the files below one folder. */
export class FileScope {
  /** `root` holds no symbolic link. Without `paths`, all that is below it is in scope. */
  constructor(
    readonly root: string,
    readonly paths?: readonly string[],
  ) {}

  /** The file that `path` really names, relative to the root. Undefined if that is outside the root. */
  locate(path: string): string | undefined {
    const real = followLinks(this.root, path);
    const file = real === undefined ? '..' : relative(this.root, real);
    return file === '..' || file.startsWith('../') ? undefined : file;
  }

  /** `file` is relative to the root, and is taken as it is spelt. */
  includes(file: string): boolean {
    // Git's own files decide what its commands run.
    if (file.toLowerCase().split('/').includes('.git')) return false;
    return (
      this.paths?.some((allowed) => {
        const name = isAbsolute(allowed) ? join(this.root, file) : file;
        return allowed.endsWith('**') ? `${name}/`.startsWith(allowed.slice(0, -2)) : name === allowed;
      }) ?? true
    );
  }

  /** The entries that can match no file as they were meant to: a folder without `/**`, or some other glob. */
  mistakes(): string[] {
    return (this.paths ?? []).filter((path) => {
      if (path.endsWith('**')) return false;
      try {
        return lstatSync(resolve(this.root, path)).isDirectory();
      } catch {
        return path.includes('*');
      }
    });
  }

  /** Whether a write to `path` stays in scope, wherever its links lead. */
  permitsWrite(path: string): boolean {
    const file = this.locate(path);
    return file !== undefined && this.includes(file);
  }

  /** Why each of these checked-out changes is out of scope. A link counts as its target too. */
  violations(changes: readonly { path: string; isLink: boolean }[]): string[] {
    if (!this.paths) return [];
    return changes.flatMap(({ path, isLink }) => {
      if (!this.includes(path)) return [path];
      return isLink && !this.permitsWrite(path) ? [`${path} (a link that leads out of the scope)`] : [];
    });
  }
}
