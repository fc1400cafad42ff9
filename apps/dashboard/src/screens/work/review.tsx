import type { ReactNode } from 'react';
import type { ContractView, Envelope, TimelineEntry } from '#protocol';
import { citedIn } from '#protocol/citations';
import { useLive } from '../../bus/live';
import { timeOfDay, words } from '../../ui/format';
import { Badge, Facts, Loaded, Section } from '../../ui/parts';
import { Text } from '../../ui/text';
import { Ago } from '../../ui/time';
import { useFirst, Value } from '../../ui/value';
import { Approval } from '../needs/approval';
import { useArtifactText } from './artifact';
import { CheckResults } from './checks';
import { Diff } from './diff';
import { Evidence } from './evidence';

const REPORTS = {
  user_facing_summary: 'Summary',
  report_prose: 'Reasoning',
  failure_report: 'Failure report',
  consolidation_report: 'Consolidation report',
} satisfies Partial<Record<keyof Envelope, string>>;

function StoredDiff({ sha256 }: { sha256: string }): ReactNode {
  return <Loaded query={useArtifactText(sha256, String)}>{(text) => <Diff text={text} />}</Loaded>;
}

/** A result's `diff` is a unified diff, or the URL of an artifact that holds one. */
function Changes({ diff }: { diff: string }): ReactNode {
  const [sha256] = diff.includes('\n') ? [] : (citedIn(diff) ?? []);
  return <Section title="Changes">{sha256 ? <StoredDiff sha256={sha256} /> : <Diff text={diff} />}</Section>;
}

function EndedApprovals({ contract_id }: { contract_id: string }): ReactNode {
  const query = useLive('listApprovals', { contract_id, limit: 20 }, { topics: ['approvals'] });
  const ended = query.data?.approvals.filter(({ closed_at }) => closed_at !== null) ?? [];
  return (
    ended.length > 0 && (
      <Section title="Earlier approvals">
        {ended.map((each) => (
          <Approval key={each.approval_id} approval={each} />
        ))}
      </Section>
    )
  );
}

function HistoryEntry({ entry: { at, event, field, by, summary } }: { entry: TimelineEntry }): ReactNode {
  return (
    <p className={`moment ${event}`}>
      <time dateTime={at}>{timeOfDay(at)}</time>
      <span>
        <strong>
          <Text>{words(event === 'phase' ? event : (field?.split('.').at(-1) ?? event))}</Text>
        </strong>{' '}
        {summary && <Text>{summary}</Text>} {by && <span className="muted">by {by}</span>}
      </span>
    </p>
  );
}

function History({ contract: { timeline, timeline_start } }: { contract: ContractView }): ReactNode {
  const [entries, more] = useFirst(timeline.toReversed(), 30);
  return (
    <Section title="History, newest first">
      <ol className="timeline">
        {entries.map((entry, i) => (
          <li key={i}>
            <HistoryEntry entry={entry} />
          </li>
        ))}
      </ol>
      {more}
      {timeline_start > 0 && <p className="muted">{timeline_start} earlier entries are in the audit log.</p>}
    </Section>
  );
}

/** What a worker did: its changes beside the checks and the evidence, then its reports and the contract's history. */
export function Review({
  contract,
  result = contract.result,
}: {
  contract: ContractView;
  result?: unknown;
}): ReactNode {
  const { status, state, phase, envelope, history } = contract;
  const diff = (result as { diff?: unknown } | null | undefined)?.diff;
  const outcomes = history.flatMap(({ outcome }) =>
    outcome && (outcome.answer ?? outcome.evidence) ? [outcome] : [],
  );
  return (
    <>
      {contract.adopted && (
        <Facts
          of={{
            Contract: (
              <Badge tone={state === 'COMPLETE' ? 'good' : status === 'waiting' ? 'warn' : 'plain'}>
                {words(state)}
              </Badge>
            ),
            Phase: phase,
            Commit: contract.commit && <code>{contract.commit.slice(0, 12)}</code>,
            'Last written': <Ago at={contract.last_activity_at} />,
            Next: status !== 'closed' && <Text>{contract.next_action}</Text>,
            'Cut short': contract.cut_reason && 'it fell silent',
            Degraded: contract.degraded && 'a turn ended unfinalized',
          }}
        />
      )}
      <div className={typeof diff === 'string' ? 'review with-diff' : 'review'}>
        {typeof diff === 'string' && <Changes diff={diff} />}
        <div className="stack">
          <CheckResults contract={contract} />
          <Evidence contract={contract} />
        </div>
      </div>
      {Object.entries(REPORTS).map(([field, title]) => {
        const report = envelope[field as keyof typeof REPORTS];
        return (
          Boolean(report) && (
            <Section key={field} title={title}>
              <Value of={report} />
            </Section>
          )
        );
      })}
      {outcomes.map(({ cause, by, answer, evidence }, i) => (
        <Section key={i} title={`${cause.replace('.', ' ')} by ${by}`}>
          <Value of={answer ?? evidence} />
        </Section>
      ))}
      {contract.approvals.length > 0 && <EndedApprovals contract_id={contract.contract_id} />}
      {contract.timeline.length > 0 && <History contract={contract} />}
    </>
  );
}
