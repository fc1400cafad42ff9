import type { AgentHost, HostedAgent } from '../agents/hosted-agent';
import { FileScope } from '../rules/file-scope';
import { decide } from '../rules/permissions';
import type { Runtime } from '../runtime';

/** Puts a question with two answers to the hosted agent. */

export interface ReviewRequest<Word extends string> {
  taskId: string;
  prompt: string;
  /** The two verdicts. */
  words: readonly [yes: Word, no: Word];
  cwd: string;
  signal: AbortSignal;
}

/** Reads `VERDICT: word` on the last line, a word that is the whole first line or leads it, or `{"verdict": word}`. */
export function verdictIn<Word extends string>(answer: string, words: readonly Word[]): Word | undefined {
  const lines = answer.split('\n').filter((line) => line.trim() && !line.startsWith('```'));
  const [first = '', last = ''] = [lines[0], lines.at(-1)];
  // Nowhere else: the middle of an answer may quote what the agent was asked to judge.
  const word = `(${words.join('|')})`;
  const labelled = new RegExp(`^\\W*verdict\\W+${word}\\b(?!\\W+(or\\b|verdict))`, 'i');
  const bare = new RegExp(`^[*\`#\\s]*${word}[*\`]*\\s*([.:,;!—–-]|$)`, 'i');
  const found = labelled.exec(last) ?? bare.exec(last) ?? labelled.exec(first) ?? bare.exec(first);
  return (found?.[1]?.toLowerCase() as Word | undefined) ?? verdictInJson(lines.join('\n'), words);
}

function verdictInJson<Word extends string>(text: string, words: readonly Word[]): Word | undefined {
  try {
    const { verdict } = JSON.parse(text) as { verdict?: unknown };
    return words.find((word) => word === verdict);
  } catch {
    return undefined;
  }
}

/** A reviewer may read, and run what `--allow` covers. It has no task of its own to wait or to record in. */
function reviewHost(runtime: Runtime, { taskId, cwd, signal }: ReviewRequest<string>): AgentHost {
  const { allowed, credentialsFile, bus } = runtime;
  const rules = { scope: new FileScope(cwd, []), allowed, credentialsFile };
  const ignore = (): void => undefined;
  return {
    cwd,
    env: { REMIT_TASK_ID: taskId },
    signal,
    artifacts: bus.artifacts,
    permit: (action) =>
      Promise.resolve(
        decide(action, rules).is === 'allowed'
          ? { allowed: true }
          : { allowed: false, reason: 'a review changes nothing' },
      ),
    askDelegator: () => Promise.reject(new Error('The agent asked for input in place of a verdict.')),
    saveSession: () => Promise.resolve(),
    observe: ignore,
    progress: ignore,
    reportUsage: ignore,
  };
}

/** An agent that gives no verdict, though asked twice, has said no. */
export async function askForVerdict<Word extends string>(
  runtime: Runtime,
  agent: HostedAgent,
  request: ReviewRequest<Word>,
): Promise<{ word: Word; answer: string }> {
  const { prompt, words } = request;
  const form = `Give your reasons. Then end with one line: "VERDICT: ${words[0]}" or "VERDICT: ${words[1]}".`;
  const session = agent(reviewHost(runtime, request));
  try {
    let answer = '';
    for (const text of [`${prompt}\n\n${form}`, `Your answer had no verdict. ${form}`]) {
      answer = (await session.prompt(text)).trim();
      const word = verdictIn(answer, words);
      if (word) return { word, answer };
    }
    return { word: words[1], answer: `The reviewing agent gave no verdict. It said: ${answer}` };
  } finally {
    await session.close().catch(runtime.onError);
  }
}
