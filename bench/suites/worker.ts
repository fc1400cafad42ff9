import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { CLI } from '#launcher';
import { createProject, SOURCE } from '../../examples/demo/project';
import { type BenchBus, onBus } from '../bench-bus';
import { medianMs } from '../timing';
import { ms, runnerOf, type Suite } from '../trial';

/** What `remit worker` and `remit verifier` add to a task. The agent and the check take next to no time. */

const RUNS = 31;
const TARGET_MS = 300;
const AGENT = ['sh', '-c', `echo "// $REMIT_TASK_ID" >> ${SOURCE}`];
const CHECK = 'true';

interface Cost {
  taskMs: number;
  gitProcesses: number;
}

/** Resolves to what stops it. Git notes each of its processes in `trace`, its own children included. */
async function startCli(
  bus: BenchBus,
  id: string,
  args: string[],
  trace: string,
): Promise<() => Promise<unknown>> {
  const { url, token, privateKey } = await bus.register(id, { contracts: true });
  const env = {
    ...process.env,
    REMIT_URL: url,
    REMIT_TOKEN: token,
    REMIT_PRIVATE_KEY: privateKey,
    GIT_TRACE: trace,
  };
  const child = spawn(process.execPath, [CLI, ...args], { env, stdio: ['ignore', 'ignore', 'pipe'] });
  const exited = once(child, 'exit');
  await once(child.stderr, 'data');
  return () => (child.kill(), exited);
}

export const trials = {
  tasks: onBus({}, async (bus) => {
    const [repo, trace] = [join(bus.dir, 'shop'), join(bus.dir, 'git.trace')];
    createProject(repo);
    const options = ['--repo', repo, '--allow', CHECK];
    const stops = await Promise.all([
      startCli(bus, 'dev', ['worker', ...options, '--', ...AGENT], trace),
      startCli(bus, 'ci', ['verifier', ...options], trace),
    ]);
    const lead = await bus.join('lead', { trust_level: 2 });
    const gitProcesses = (): number => readFileSync(trace, 'utf8').split('trace: built-in: ').length;

    async function costOf(verifier?: string): Promise<Cost> {
      const task = { description: 'Add a line', checks: [CHECK], scope: { paths: ['src/**'] }, verifier };
      const before = gitProcesses();
      const taskMs = await medianMs(RUNS, async () => {
        const { status, result } = await lead.delegate('dev', task);
        if (status !== 'completed') throw new Error(`The task ${status}: ${JSON.stringify(result)}`);
      });
      return { taskMs, gitProcesses: (gitProcesses() - before) / RUNS };
    }

    try {
      return { worker: await costOf(), verified: await costOf('ci') };
    } finally {
      await Promise.all([lead.close(), ...stops.map((stop) => stop())]);
    }
  }),
};

const figureOf = ({ taskMs, gitProcesses }: Cost): string => `${ms(taskMs)}, ${gitProcesses} git processes`;

export const worker: Suite = async function* (options) {
  const { worker, verified } = await runnerOf<typeof trials>(__filename, options)('tasks');
  yield {
    case: 'a task with a worktree, a commit, a check and a bundle',
    figure: figureOf(worker),
    target: `under ${TARGET_MS} ms`,
    met: worker.taskMs < TARGET_MS,
  };
  yield { case: 'the same, and verified', figure: figureOf(verified) };
};
