import type { CheckRun } from '#protocol';

export interface Verdict {
  result: 'pass' | 'fail';
  evidence: {
    /** What was checked and found, for the worker and for an auditor. */
    summary: string;
    /** Set when no change to the work could make it pass. */
    final?: true;
    /** The commit that the verifier compared the work with, and the files that differ. */
    base?: string;
    files?: string[];
    /** A hosted agent's own answer. */
    review?: string;
  };
  commit?: string;
  checks?: CheckRun[];
}

export const isFinalFailure = (evidence: unknown): evidence is Verdict['evidence'] =>
  (evidence as Partial<Verdict['evidence']> | null | undefined)?.final === true;
