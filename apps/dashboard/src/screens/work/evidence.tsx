import type { ReactNode } from 'react';
import type { ContractView, Finding } from '#protocol';
import { EVIDENCE_LISTS, type EvidenceList } from '#protocol/envelope';
import { words } from '../../ui/format';
import { Section } from '../../ui/parts';
import { Command, Prose } from '../../ui/text';
import { BareValue, Citations, useFirst } from '../../ui/value';

function Entry({ list, finding }: { list: EvidenceList; finding: Finding }): ReactNode {
  if (typeof finding !== 'string') {
    const { path, changed, ...rest } = finding;
    const isChange = typeof path === 'string' && changed === true && Object.keys(rest).length === 0;
    return isChange ? <Prose>{`${path} (changed)`}</Prose> : <BareValue of={finding} />;
  }
  if (list === 'commands_run') return <Command>{finding}</Command>;
  if (list !== 'verbatim_outputs') return <BareValue of={finding} />;
  return (
    <>
      <Prose>{finding}</Prose>
      <Citations text={finding} />
    </>
  );
}

function Findings({ list, all }: { list: EvidenceList; all: Finding[] }): ReactNode {
  const [findings, more] = useFirst(all, 30);
  return (
    <details open={list !== 'verbatim_outputs'}>
      <summary>
        {words(list)} <span className="tally">{all.length}</span>
      </summary>
      <ol className={`findings ${list}`}>
        {findings.map((finding, i) => (
          <li key={i}>
            <Entry list={list} finding={finding} />
          </li>
        ))}
      </ol>
      {more}
    </details>
  );
}

/** What a program saw happen, apart from what the worker says. */
export function Evidence({ contract: { envelope, observed, agent } }: { contract: ContractView }): ReactNode {
  const report = envelope.evidence_report;
  const listsOf = (seen: boolean): ReactNode[] =>
    EVIDENCE_LISTS.flatMap((list) => {
      const places = new Set(observed[list]);
      const findings = report[list].filter((_, i) => places.has(i) === seen);
      return findings.length > 0 ? [<Findings key={list} list={list} all={findings} />] : [];
    });
  const [observations, claims] = [listsOf(true), listsOf(false)];
  if (report.verification)
    claims.push(
      <details key="verification" open>
        <summary>its own check</summary>
        <BareValue of={report.verification} />
      </details>,
    );
  if (observations.length + claims.length === 0)
    return <p className="clear">No evidence has been recorded.</p>;
  return (
    <>
      {observations.length > 0 && (
        <Section title="Observed by a program">
          <div className="card evidence observed">{observations}</div>
        </Section>
      )}
      {claims.length > 0 && (
        <Section title={`Claimed by ${agent}`}>
          <div className="card evidence claimed">{claims}</div>
        </Section>
      )}
    </>
  );
}
