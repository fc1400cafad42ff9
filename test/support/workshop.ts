import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { type Agent, connect } from '#sdk';
import { type Bus, type Caller, eventually, startBus } from '.';

export const SCRIPTED_AGENT = [process.execPath, join(__dirname, '../workers/scripted-agent.mjs')];
export const CHECK = 'sh test/check.sh';
export const FIX = { edit: 'src/total.txt', text: '42\n' };
export const TERMS = { checks: [CHECK], scope: { paths: ['src/**'] } };

export const git = (cwd: string, ...args: string[]) =>
  execFileSync(
    'git',
    ['-c', 'user.name=Test', '-c', 'user.email=test@example.com', '-c', 'commit.gpgSign=false', ...args],
    {
      cwd,
      encoding: 'utf8',
      stdio: 'pipe',
    },
  ).trim();

export function commit(repo: string, files: Record<string, string>) {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(repo, path)), { recursive: true });
    writeFileSync(join(repo, path), text);
  }
  git(repo, 'add', '--all');
  git(repo, 'commit', '-m', 'A change');
  return git(repo, 'rev-parse', 'HEAD');
}

export function isRunning(pid: number) {
  try {
    // A zombie has ended, though nothing has reaped it.
    if (process.platform === 'linux') return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

export const isSuspended = (pid: number) =>
  process.platform === 'linux'
    ? /\) T /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'))
    : execFileSync('ps', ['-o', 'stat=', '-p', String(pid)], { encoding: 'utf8' }).startsWith('T');

export const pidsIn = (file: string) =>
  eventually(() => /^(\d+) (\d+)\n/.exec(readFileSync(file, 'utf8'))!.slice(1).map(Number)) as Promise<
    number[]
  >;
export const ended = (pids: number[]) => eventually(() => expect(pids.filter(isRunning)).toEqual([]));

/** A bus with a delegator and a human, and the means to start workers and to follow their tasks. */
export class Workshop {
  bus!: Bus;
  lead!: Agent;
  human!: Agent;
  private serial = 0;

  /** `waiting` bounds the wait for a task to close, or to ask for an approval. */
  constructor(private readonly waiting: { timeoutMs?: number } = {}) {}

  async open(env = {}) {
    this.bus = await startBus({ env: { REMIT_RATE_LIMIT: '10000', ...env } });
    const { credentials } = await this.bus.register('lead', { trust_level: 4 });
    // A task may be given before its worker has connected.
    this.lead = await connect({ ...credentials, onWarning: () => undefined });
    this.human = await connect((await this.bus.register('ops', { role: 'human' })).credentials);
  }

  async close() {
    await Promise.all([this.lead, this.human].map((agent) => agent?.close({ drainMs: 0 })));
    await this.bus?.stop();
  }

  path = (name: string) => join(this.bus.dir, `${name}-${++this.serial}`);
  register = (id: string) => this.bus.register(id, { trust_level: 3 }, { signed: true });

  /** A repository with a bug in src/total.txt, and a check that finds it. */
  repository() {
    const repo = mkdtempSync(this.path('repo'));
    git(repo, 'init', '--initial-branch=main');
    commit(repo, {
      'src/total.txt': '41\n',
      'test/check.sh':
        'grep -qx 42 src/total.txt || { echo "expected 42, got $(cat src/total.txt)"; exit 1; }\necho all good\n',
    });
    return repo;
  }

  clone(repo: string) {
    const copy = this.path('clone');
    git(repo, 'clone', '--no-local', repo, copy);
    return copy;
  }

  /** Its worktrees go in the bus's folder, which is removed with the bus. */
  start = (as: Caller, args: string[], env = {}) =>
    this.bus.spawnCli(args, { as, env: { TMPDIR: this.bus.dir, ...env } });

  async give(to: string, terms: object = {}, context?: unknown) {
    const task = { id: `task-${++this.serial}`, description: 'Fix the total', ...terms };
    await this.lead.send({ type: 'task_delegation', to, task, context });
    return task.id;
  }

  task = (id: string): Promise<any> => this.human.call('getTask', { id });
  contract = async (id: string): Promise<any> =>
    this.human.call('getContract', { contract_id: (await this.task(id)).contract_id });

  closed = (id: string): Promise<any> =>
    eventually(async () => {
      const task = await this.task(id);
      expect(task).toMatchObject({ closed_at: expect.any(String) });
      return task;
    }, this.waiting);

  run = async (to: string, terms?: object, context?: unknown) =>
    this.closed(await this.give(to, terms, context));

  /** The approval that a task waits for. */
  approval = (task_id: string): Promise<any> =>
    eventually(async () => {
      expect(await this.task(task_id)).toMatchObject({ status: 'waiting' });
      return (await this.human.call('listApprovals', { task_id, status: 'pending' })).approvals[0] ?? false;
    }, this.waiting);

  approve = ({ approval_id, fingerprint }) => this.human.call('signApproval', { approval_id, fingerprint });
}
