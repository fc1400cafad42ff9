import { mkdirSync, openSync, closeSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'libsql';
import type { DatabasePlace } from './messages';

const MAX_SLOTS = 64;
/** A call into the driver costs as much as inserting a row, so one statement inserts this many. */
const ROWS_PER_INSERT = 32;

/**
 * The exclusive lock keeps a second replica out of the file. A commit is not synced, since the log has it all.
 * What is deleted is overwritten, for erasure.
 */
const SETTINGS = `
  PRAGMA locking_mode = EXCLUSIVE;
  PRAGMA journal_mode = WAL;
  PRAGMA synchronous = NORMAL;
  PRAGMA secure_delete = ON;
  PRAGMA cache_size = -16384;
  PRAGMA wal_autocheckpoint = 8192;
  PRAGMA journal_size_limit = 67108864;
  BEGIN EXCLUSIVE; COMMIT;`;

const codeOf = (error: unknown): string => String((error as { code?: unknown }).code);

export const isDamage = (error: unknown): boolean => /^SQLITE_(CORRUPT|NOTADB)/.test(codeOf(error));

export function removeDatabase(path: string): void {
  for (const file of [`${path}-wal`, path]) rmSync(file, { force: true });
}

/** One open SQLite file, which no other process has. */
export class Connection {
  private readonly statements = new Map<string, Sqlite.Statement>();
  private readonly inode: number;

  private constructor(
    private readonly sqlite: Sqlite.Database,
    readonly path: string,
  ) {
    this.inode = statSync(path).ino;
  }

  /** Replicas may share a folder. Each takes the first of `SERVICE-1.db`, `SERVICE-2.db`… that is free. */
  static open({ folder, service }: DatabasePlace): Connection {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    for (let slot = 1; slot <= MAX_SLOTS; slot++) {
      const path = join(folder, `${service}-${slot}.db`);
      // SQLite would make it readable to all. Closing a file drops the process's locks on it, so only a new one.
      if (!statSync(path, { throwIfNoEntry: false })) closeSync(openSync(path, 'a', 0o600));
      const sqlite = new Sqlite(path);
      try {
        sqlite.exec(SETTINGS);
        return new Connection(sqlite, path);
      } catch (error) {
        sqlite.close();
        if (isDamage(error)) removeDatabase(path);
        if (!codeOf(error).startsWith('SQLITE_BUSY')) throw error;
      }
    }
    throw new Error(`${MAX_SLOTS} replicas of ${service} already keep their history in ${folder}`);
  }

  /** SQLite goes on with a file that was deleted, and all that it writes there is lost at exit. */
  get wasDeleted(): boolean {
    return statSync(this.path, { throwIfNoEntry: false })?.ino !== this.inode;
  }

  exec(sql: string): void {
    this.sqlite.exec(sql);
  }

  /** Returns how many rows it changed. */
  run(sql: string, ...values: unknown[]): number {
    return this.statement(sql, false).run(values).changes;
  }

  /** `values` are the rows end to end, each of `width` columns. A row replaces any that has its key. */
  insert(table: string, width: number, values: unknown[]): void {
    const row = `(${Array(width).fill('?').join()})`;
    let start = 0;
    for (const count of [ROWS_PER_INSERT, 1]) {
      const sql = `INSERT OR REPLACE INTO ${table} VALUES ${Array(count).fill(row).join()}`;
      for (; start + count * width <= values.length; start += count * width)
        this.statement(sql, false).run(values.slice(start, start + count * width));
    }
  }

  /** The first column of the first row. */
  value<Value>(sql: string, ...values: unknown[]): Value | undefined {
    return (this.statement(sql, true).get(values) as [Value] | undefined)?.[0];
  }

  all<Row extends unknown[]>(sql: string, ...values: unknown[]): Row[] {
    return this.statement(sql, true).all(values) as Row[];
  }

  /** Runs `work` in the open transaction, or in a new one. If it fails, all since the last `commit` is undone. */
  change(work: () => void): void {
    if (!this.sqlite.inTransaction) this.exec('BEGIN');
    try {
      work();
    } catch (error) {
      if (this.sqlite.inTransaction) this.exec('ROLLBACK');
      throw error;
    }
  }

  commit(): void {
    if (this.sqlite.inTransaction) this.change(() => this.exec('COMMIT'));
  }

  private statement(sql: string, reads: boolean): Sqlite.Statement {
    let statement = this.statements.get(sql);
    if (!statement) {
      statement = this.sqlite.prepare(sql);
      this.statements.set(sql, reads ? statement.raw() : statement);
    }
    return statement;
  }
}
