import type { ReactNode } from 'react';
import type { ContractView } from '#protocol';
import { readRanEntry } from '#protocol/envelope';
import { Badge, Section, type Tone } from '../../ui/parts';
import { Command, Folding, Prose } from '../../ui/text';

/** How the worker's last run of a check stands. */
function standingOf(check: string, { envelope, observed, checks_due }: ContractView): [string, Tone] {
  const runs = envelope.evidence_report.commands_run.map(readRanEntry);
  const last = runs.findLastIndex((run) => run?.command === check);
  if (checks_due.includes(check)) {
    if (last < 0) return ['not run', 'plain'];
    return runs[last]!.passed ? ['outdated', 'warn'] : ['failed', 'bad'];
  }
  return observed.commands_run?.includes(last) ? ['passed, observed', 'good'] : ['passed, claimed', 'warn'];
}

/** The task's checks as the worker ran them, and what the last verifier ran. */
export function CheckResults({ contract }: { contract: ContractView }): ReactNode {
  const verdict = contract.history.findLast(({ outcome }) => outcome?.checks?.length);
  const earlier = verdict !== contract.history.at(-1) || contract.status === 'open';
  return (
    <>
      {contract.checks.length > 0 && (
        <Section title="Checks">
          <ul className="checks">
            {contract.checks.map((check, i) => {
              const [standing, tone] = standingOf(check, contract);
              return (
                <li key={i}>
                  <Command>{check}</Command> <Badge tone={tone}>{standing}</Badge>
                </li>
              );
            })}
          </ul>
        </Section>
      )}
      {verdict?.outcome && (
        <Section title={`Run by ${verdict.outcome.by}${earlier ? ', on an earlier version' : ''}`}>
          <ul className="checks">
            {verdict.outcome.checks?.map(({ command, exit_code, output }, i) => (
              <li key={i}>
                <Command>{command}</Command>{' '}
                <Badge tone={exit_code === 0 ? 'good' : 'bad'}>exit {exit_code}</Badge>
                {output && (
                  <details>
                    <summary>Output</summary>
                    <div className="source">
                      <Folding value>
                        <Prose>{output}</Prose>
                      </Folding>
                    </div>
                  </details>
                )}
              </li>
            ))}
          </ul>
        </Section>
      )}
    </>
  );
}
