import { type EvidenceList, type Finding, parseJson, stringifyJson } from '#protocol';
import { Fifo } from '#util';
import { type DigestEntry, type DigestMap, digestOf, lookUp, withEntries } from './digests';
import { commandDigest, runIn } from './runs';

/** One evidence list. Its findings are kept as JSON text, since parsed they can take 25 times the memory. */
export interface Evidence extends Fifo<string> {
  digests: DigestMap;
  /** By command: whether its last recorded run passed. */
  runs: DigestMap;
  /** Of all its texts. */
  length: number;
}

export interface EncodedFinding {
  text: string;
  digest: string;
  run?: DigestEntry;
}

/** How many open gaps reach the delegator with the result, and how much of each. */
export const MAX_GAPS = 100;
export const GAP_LENGTH = 2000;

export const NO_EVIDENCE: Evidence = { ...Fifo.empty, digests: '', runs: '', length: 0 };

export const encodeFinding = (list: EvidenceList, finding: Finding): EncodedFinding => ({
  text: stringifyJson(finding),
  digest: digestOf(finding, 1),
  run: list === 'commands_run' ? runIn(finding) : undefined,
});

export const countOf = (evidence = NO_EVIDENCE): number => Fifo.size(evidence);

export const holds = ({ digests }: Evidence, { digest }: EncodedFinding): boolean =>
  lookUp(digests, digest) === true;

/** Undefined if the command has no recorded run. */
export const lastRunPassed = (commandsRun: Evidence | undefined, command: string): boolean | undefined =>
  commandsRun && lookUp(commandsRun.runs, commandDigest(command));

export function withFindings(evidence: Evidence, findings: readonly EncodedFinding[]): Evidence {
  let texts: Fifo<string> = evidence;
  let { length } = evidence;
  const runs: DigestEntry[] = [];
  for (const finding of findings) {
    texts = Fifo.push(texts, finding.text);
    length += finding.text.length;
    if (finding.run) runs.push(finding.run);
  }
  return {
    digests: withEntries(
      evidence.digests,
      findings.map(({ digest }) => [digest, true]),
    ),
    runs: withEntries(evidence.runs, runs),
    length,
    chunks: texts.chunks,
    last: texts.last,
    skip: texts.skip,
  };
}

export const findingAt = (evidence: Evidence | undefined, index: number): Finding =>
  (parseJson(`[${Fifo.at(evidence ?? NO_EVIDENCE, index)}]`) as [Finding])[0];

export const findingsOf = ({ chunks, last }: Evidence = NO_EVIDENCE): Finding[] =>
  parseJson(`[${([] as string[]).concat(...chunks, last).join()}]`) as Finding[];

/** A finding as plain text: its words, or the JSON of an object, which is not parsed for this. */
export function wordsAt(evidence: Evidence | undefined, index: number): string {
  const text = Fifo.at(evidence ?? NO_EVIDENCE, index) ?? '';
  return text.startsWith('"') ? (JSON.parse(text) as string) : text;
}
