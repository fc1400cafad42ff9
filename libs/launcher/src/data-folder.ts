import * as fs from 'node:fs';
import { join, resolve } from 'node:path';
import { tryLock } from 'fs-native-extensions';
import { z } from 'zod';
import { generateToken } from '#protocol';
import { LaunchError } from './errors';
import { eventually } from './eventually';
import { generateSecrets, HOSTS, type Secrets } from './secrets';

export type LocalSecrets = Secrets & { humanToken: string };

export const SECRETS_FILE = 'secrets.json';
/** Beside NATS's storage, and not in it. */
export const EVIDENCE_DIR = 'evidence';
const LOCK_FILE = 'up.lock';
/** Long enough for the servers of a killed `up` to exit too. */
const LOCK_WAIT_MS = 1500;

const word = z.string().regex(/^[\w-]+$/);
const seed = z.base64().length(44);
const storedSecrets: z.ZodType<LocalSecrets> = z.object({
  natsPasswords: z.record(z.enum(HOSTS), word),
  natsClusterPassword: word,
  natsIssuerKey: seed,
  auditKey: seed,
  redisPassword: word,
  adminToken: word,
  humanToken: word,
});

export function readSecrets(file: string): LocalSecrets {
  try {
    return storedSecrets.parse(JSON.parse(new TextDecoder().decode(fs.readFileSync(file))));
  } catch (error) {
    // A parser's own message would quote a secret.
    const field = error instanceof z.ZodError ? ` at ${error.issues[0]?.path.join('.') || 'the top'}` : '';
    throw new LaunchError(`${file} is unreadable or damaged${field}. Restore it from a copy.`);
  }
}

/** Whether a process has that folder open. */
export function isInUse(path: string): boolean {
  const lock = fs.openSync(join(path, LOCK_FILE), 'a', 0o600);
  try {
    return !tryLock(lock);
  } finally {
    fs.closeSync(lock);
  }
}

/** A folder that others' files are in keeps its mode. What we put there is private anyway. */
function makePrivate(path: string): void {
  fs.mkdirSync(path, { recursive: true });
  if (fs.readdirSync(path).length > 0) return;
  fs.chmodSync(path, 0o700);
  fs.writeFileSync(join(path, '.gitignore'), '*\n');
}

/** Where a local bus keeps everything. One process at a time has it open. */
export class DataFolder {
  private constructor(
    readonly path: string,
    /** The kernel frees this lock when the last process that holds it ends, however it ends. */
    readonly lock: number,
  ) {}

  static async open(where: string): Promise<DataFolder> {
    const path = resolve(where);
    const lockFile = join(path, LOCK_FILE);
    let lock: number;
    try {
      makePrivate(path);
      lock = fs.openSync(lockFile, 'a', 0o600);
    } catch (error) {
      throw new LaunchError(
        `Cannot keep data in ${path}: ${(error as Error).message}. Choose another --data.`,
      );
    }
    await eventually(
      () => {
        if (tryLock(lock)) return;
        const pid = fs.readFileSync(lockFile, 'utf8').trim();
        throw new LaunchError(
          `Remit is already running on ${path} (process ${pid}). Stop it first, or choose another --data.`,
        );
      },
      { timeoutMs: LOCK_WAIT_MS },
    );
    fs.ftruncateSync(lock);
    fs.writeSync(lock, `${process.pid}\n`);
    return new DataFolder(path, lock);
  }

  file(name: string): string {
    return join(this.path, name);
  }

  /** Generated at the first start, and the same ever after. */
  secrets(): LocalSecrets {
    const file = this.file(SECRETS_FILE);
    if (!fs.existsSync(file)) this.write(SECRETS_FILE, { ...generateSecrets(), humanToken: generateToken() });
    return readSecrets(file);
  }

  /** Writes atomically, and readable only by the owner. */
  write(name: string, value: object): void {
    const partial = this.file(`${name}.partial`);
    fs.writeFileSync(partial, `${JSON.stringify(value, null, 2)}\n`, { mode: 0o600, flush: true });
    fs.renameSync(partial, this.file(name));
  }

  remove(name: string): void {
    fs.rmSync(this.file(name), { force: true });
  }
}
