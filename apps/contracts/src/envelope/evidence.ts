import { Fifo } from '#event-store/fifo';
import { type Finding, parseJson, stringifyJson } from '#protocol';
import { digestOf, type DigestSet, hasDigest, withDigests } from './digests';

/** One evidence list. Its findings are kept as JSON text, since parsed they can take 25 times the memory. */
export interface Evidence extends Fifo<string> {
  digests: DigestSet;
  /** Of all its texts. */
  length: number;
}

export interface EncodedFinding {
  text: string;
  digest: string;
}

export const NO_EVIDENCE: Evidence = { ...Fifo.empty, digests: '', length: 0 };

export const encodeFinding = (finding: Finding): EncodedFinding => ({
  text: stringifyJson(finding),
  digest: digestOf(finding, 1),
});

export const countOf = (evidence = NO_EVIDENCE): number => Fifo.size(evidence);

export const holds = ({ digests }: Evidence, { digest }: EncodedFinding): boolean =>
  hasDigest(digests, digest);

export function withFindings(evidence: Evidence, findings: readonly EncodedFinding[]): Evidence {
  let texts: Fifo<string> = evidence;
  let { length } = evidence;
  const fresh = new Set<string>();
  for (const finding of findings) {
    texts = Fifo.push(texts, finding.text);
    length += finding.text.length;
    if (!holds(evidence, finding)) fresh.add(finding.digest);
  }
  return {
    digests: withDigests(evidence.digests, [...fresh]),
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
