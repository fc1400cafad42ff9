import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { CLI, neutralEnv } from '#launcher';
import { joinCommand } from '#protocol/commands';
import { generateToken, hashToken } from '#protocol/signatures';
import { type Credentials, generateKeyPair, HttpClient } from 'remit-bus';
import { createProject } from './project';

/** Runs a worker, a verifier and a delegation with the `remit` command, and shows what each of them prints. */

const TIME_LIMIT_MS = 120_000;
const POLL_MS = 200;
const [LEAD, DEV, CI] = ['demo-lead', 'demo-dev', 'demo-ci'];
const CHECK = 'npm test';

export interface DemoOptions {
  admin: Credentials;
  human: Credentials;
  dataDir: string;
  signal: AbortSignal;
}

/** Commands as a person would type them in one folder. */
class Terminal {
  private readonly running = new Map<ChildProcess, Promise<unknown[]>>();

  constructor(private readonly cwd: string) {}

  /** Resolves to its exit code. */
  async start(who: string, args: string[]): Promise<unknown> {
    const [command, rest] = args.includes('--')
      ? [args.slice(0, args.indexOf('--')), args.slice(args.indexOf('--'))]
      : [args, []];
    const words = [...command, '--creds', `${who}.creds.json`, ...rest];
    console.log(`\n$ remit ${joinCommand(words)}`);
    const child = spawn(process.execPath, [CLI, ...words], {
      cwd: this.cwd,
      env: neutralEnv(),
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    for (const input of [child.stdout, child.stderr])
      createInterface({ input }).on('line', (line) => console.log(`  ${who.padEnd(LEAD.length)} | ${line}`));
    const closed = once(child, 'close');
    this.running.set(child, closed);
    return (await closed)[0];
  }

  async run(who: string, args: string[]): Promise<void> {
    const code = await this.start(who, args);
    if (code !== 0) throw new Error(`\`remit ${joinCommand(args)}\` exited with ${String(code)}.`);
  }

  async close(): Promise<void> {
    for (const child of this.running.keys()) child.kill();
    await Promise.allSettled(this.running.values());
  }
}

/** Each run gives the identity a new token and key. */
async function addAgent(admin: HttpClient, id: string, trust_level: number): Promise<object> {
  const token = generateToken();
  const { publicKey, privateKey } = generateKeyPair();
  await admin.call('putAgent', { id, trust_level, token_sha256: hashToken(token), public_key: publicKey });
  return { url: admin.credentials.url, id, token, private_key: privateKey };
}

async function until<Value>(
  find: () => Promise<Value | false | undefined>,
  signal: AbortSignal,
): Promise<Value> {
  for (;;) {
    const found = await find();
    if (found) return found;
    await sleep(POLL_MS, undefined, { signal });
  }
}

async function play(terminal: Terminal, folder: string, you: HttpClient, signal: AbortSignal): Promise<void> {
  const id = `fix-${Date.now().toString(36)}`;
  const agent = relative(folder, join(__dirname, 'agent.js'));
  const common = ['--repo', 'shop', '--allow', CHECK];
  const services = [
    terminal.run(DEV, ['worker', ...common, '--allow', 'git commit *', '--acp', '--', 'node', agent]),
    terminal.run(CI, ['verifier', ...common]),
  ];

  async function delegate(): Promise<void> {
    for (const id of [DEV, CI])
      await until(async () => (await you.call('getAgent', { id })).connected, signal);
    const terms = ['--id', id, '--check', CHECK, '--path', 'src/**', '--verifier', CI, '--wait'];
    await terminal.run(LEAD, ['task', 'delegate', DEV, 'Fix the coupon rounding, and push it', ...terms]);
    console.log(
      '\nThe task is verified. An outsider can check who asked, which commit answered, and who judged it.',
    );
    await terminal.run('you', ['audit', 'prove', '--task', id]);
  }

  // Only this run's own request: the queue may hold real ones too.
  async function approve(): Promise<void> {
    const pending = { status: 'pending', task_id: id } as const;
    const { approval_id } = await until(
      async () => (await you.call('listApprovals', pending)).approvals[0],
      signal,
    );
    console.log('\nA push needs a human. The demo signs for you, as you would here or on the dashboard.');
    await terminal.run('you', ['approvals', 'approve', approval_id]);
  }

  const aborted = once(signal, 'abort').then(() => signal.throwIfAborted());
  await Promise.race([Promise.all([delegate(), approve()]), ...services, aborted]);
}

export async function runDemo({ admin, human, dataDir, signal }: DemoOptions): Promise<void> {
  const folder = join(dataDir, 'demo');
  await rm(folder, { recursive: true, force: true });
  await mkdir(folder, { mode: 0o700 });
  createProject(join(folder, 'shop'));

  const [operator, you] = [new HttpClient(admin), new HttpClient(human)];
  const save = (id: string, credentials: object): Promise<void> =>
    writeFile(join(folder, `${id}.creds.json`), JSON.stringify(credentials), { mode: 0o600 });
  await save('you', human);
  for (const id of [LEAD, DEV, CI]) await save(id, await addAgent(operator, id, id === LEAD ? 2 : 1));
  // A run that was cut short leaves its task open.
  await you.call('cancelTasks', { agent: LEAD });

  console.log(`
Demo, in ${folder}

The repository \`shop\` has a bug. A scripted coding agent first tries to edit the test, and says that all tests pass.
Only when the check fails does it fix the code.`);
  const terminal = new Terminal(folder);
  const over = new AbortController();
  const timer = setTimeout(() => over.abort(new Error('it took too long.')), TIME_LIMIT_MS);
  try {
    await play(terminal, folder, you, AbortSignal.any([signal, over.signal]));
  } finally {
    clearTimeout(timer);
    over.abort();
    await terminal.close();
  }
}
