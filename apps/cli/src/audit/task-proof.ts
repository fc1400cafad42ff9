import type { BusEvent } from '#domain';
import type { CheckRun, MessageOf } from '#protocol';
import { commitIn, ranEntry } from '#protocol/envelope';
import { type RecordLine, tryJson } from '#tlog';
import { fields, line } from '../terminal';

interface Act {
  by: string;
  at: string;
  /** Whether it carries its author's own signature, which a bundle without bodies cannot show. */
  signed: boolean;
}

/** Who asked for what, which commit answered it, and who checked it. Text is absent where bodies are withheld. */
export interface TaskProof {
  asked?: Act & { to?: string; description?: string; checks?: string[]; paths?: string[] };
  verdicts: (Act & { result: string; commit?: string; checks?: Omit<CheckRun, 'output'>[] })[];
  outcome?: { status: string; by: string; at: string; assurance?: string; commit?: string };
  dispute?: Act & { reason?: string };
}

type Body = Partial<MessageOf<'task_delegation'>> & {
  result?: unknown;
  checks?: CheckRun[];
  reason?: string;
};

/** Records are read before the file has been verified, so a field can hold anything. */
const listOf = <Item>(list: Item[] | undefined): Item[] | undefined =>
  Array.isArray(list) ? list.filter(Boolean) : undefined;

/** Builds the summary from the records of a task's bundle, in their order. */
export class TaskProofReader {
  readonly summary: TaskProof = { verdicts: [] };
  private commit?: string;

  add({ leaf, body: stored }: RecordLine): void {
    const { summary } = this;
    const event = (tryJson(leaf) ?? {}) as BusEvent & { at: string };
    const body = (): Body => tryJson(stored?.text.trimStart() ?? '') ?? {};
    const act = (by: string): Act => ({ by, at: event.at, signed: Boolean(stored?.signature) });
    if (event.type === 'task.disputed') summary.dispute = { ...act(event.by), reason: body().reason };
    // A finalize or a verdict that lost a race with the closing had no effect.
    if (summary.outcome) return;

    if (event.type === 'message.accepted' && event.kind === 'task_delegation') {
      const { description, checks } = body().task ?? {};
      summary.asked ??= { ...act(event.from), description, checks: listOf(checks) };
    } else if (event.type === 'task.opened' && summary.asked) {
      const { to, scope, checks } = event;
      Object.assign(summary.asked, { to, paths: scope?.paths }, !checks && { checks: undefined });
    } else if (event.type === 'contract.finalized') {
      this.commit = event.commit;
    } else if (event.type === 'message.accepted' && event.kind === 'task_response') {
      this.commit = commitIn(body().result) ?? this.commit;
    } else if (event.type === 'contract.verified') {
      const checks = listOf(body().checks)?.map(({ command, exit_code }) => ({ command, exit_code }));
      summary.verdicts.push({ ...act(event.by), result: event.result, commit: event.commit, checks });
    } else if (event.type === 'task.closed') {
      const { status, by, at, assurance } = event;
      const judged = assurance === 'verified' ? summary.verdicts.at(-1)?.commit : undefined;
      summary.outcome = {
        status,
        by,
        at,
        assurance,
        commit: status === 'completed' ? (judged ?? this.commit) : undefined,
      };
    }
  }
}

const authorOf = ({ by, at, signed }: Act): string => `${by} at ${at}${signed ? ', signed' : ''}`;
const oneEach = (lines: string[] = []): string => lines.map(line).join('\n');

/** A paragraph to put below other output. */
export function taskProofView(proof: TaskProof | undefined): string {
  if (!proof) return '';
  const { asked, verdicts, outcome, dispute } = proof;
  const judged = verdicts.flatMap(({ result, commit, checks = [], ...act }) => [
    `${result}${commit ? ` on ${commit}` : ''}, by ${authorOf(act)}`,
    ...checks.map(({ command, exit_code }) => `  ${ranEntry(command, exit_code)}`),
  ]);
  const text = fields({
    'Asked by': asked && authorOf(asked),
    'Given to': asked?.to,
    Task: asked?.description,
    Checks: oneEach(asked?.checks),
    Paths: asked?.paths,
    Outcome: outcome ? `${outcome.status} by ${outcome.by} at ${outcome.at}` : 'still open',
    Assurance: outcome?.assurance,
    Commit: outcome?.commit,
    Verdicts: oneEach(judged),
    'Disputed by': dispute && authorOf(dispute),
    Reason: dispute?.reason,
  });
  return `\n\n${text}`;
}
