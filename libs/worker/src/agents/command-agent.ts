import { joinCommand } from '#protocol/commands';
import { tailOf } from '#protocol/text';
import { OutputCapture } from '#sdk/contracts/output-capture';
import { ProcessGroup } from '../processes/process-group';
import { type AgentHost, captureAnswer, type CommandLine, type HostedAgent } from './hosted-agent';

const ERROR_LENGTH = 4000;

async function answerOf({ child, exited }: ProcessGroup, input: string, host: AgentHost): Promise<string> {
  const captures = { stdout: captureAnswer(host.artifacts), stderr: new OutputCapture(host.artifacts) };
  for (const stream of ['stdout', 'stderr'] as const)
    child[stream].setEncoding('utf8').on('data', (text: string) => {
      captures[stream].write(text);
      host.progress(text);
    });
  child.on('error', (error) => captures.stderr.write(error.message));
  child.stdin.end(input);
  const exitCode = await exited;
  if (host.signal.aborted) await Promise.all([captures.stdout.discard(), captures.stderr.discard()]);
  host.signal.throwIfAborted();

  const [stdout, stderr] = await Promise.all([captures.stdout.text(), captures.stderr.text()]);
  const text = joinCommand(child.spawnargs);
  const succeeded = exitCode === 0;
  // The answer is in the result. Without a result, the record is the only place for it.
  const output = succeeded ? stderr : stdout + stderr;
  host.observe({ kind: 'command', title: text, text, paths: [] }, { succeeded, exitCode, output });
  if (succeeded) return stdout;
  const ends = [stdout, stderr].map((each) => tailOf(each.trim(), ERROR_LENGTH)).filter(Boolean);
  throw new Error([`The command exited with ${exitCode}.`, ...ends].join('\n'));
}

/** Any program: the prompt on its standard input, the answer on its standard output. */
export const commandAgent =
  ([program, ...args]: CommandLine): HostedAgent =>
  (host) => {
    // It remembers nothing between runs, so each run gets all the prompts so far.
    const prompts: string[] = [];
    let latest: ProcessGroup | undefined;
    return {
      get process() {
        return latest;
      },
      prompt: async (text) => {
        prompts.push(text);
        latest = new ProcessGroup(program, args, host);
        return answerOf(latest, `${prompts.join('\n\n')}\n`, host);
      },
      close: () => Promise.resolve(),
    };
  };
