import { type ReactNode, useState } from 'react';
import type { ContractView, Envelope, Finding, TimelineEntry } from '#protocol';
import { EVIDENCE_LISTS } from '#protocol/envelope';
import { call } from '../../bus/client';
import { useLive } from '../../bus/live';
import { useMe } from '../../bus/session';
import type { PanelProps } from '../../shell/shell';
import { Dialog } from '../../ui/dialog';
import { timeOfDay, words } from '../../ui/format';
import { Party, TaskLink } from '../../ui/links';
import { Badge, Bullets, Facts, Loaded, Section } from '../../ui/parts';
import { Command, Prose, Text, Value } from '../../ui/text';
import { Ago } from '../../ui/time';
import { Answer } from '../needs/answer';
import { Approval } from '../needs/approval';
import { mayVerify } from '../needs/needs';
import { Verdict } from '../needs/verification';

const FIRST_PAGE = 30;
const NEXT_PAGE = 200;

const REPORTS = {
  user_facing_summary: 'Summary',
  report_prose: 'Reasoning',
  failure_report: 'Failure report',
  consolidation_report: 'Consolidation report',
} satisfies Partial<Record<keyof Envelope, string>>;

/** The start of a long list, and a way to more of it. */
function ExpandableList<Item>(props: {
  className: string;
  items: Item[];
  children: (item: Item) => ReactNode;
}): ReactNode {
  const [shown, setShown] = useState(FIRST_PAGE);
  return (
    <>
      <ol className={props.className}>
        {props.items.slice(0, shown).map((item, i) => (
          <li key={i}>{props.children(item)}</li>
        ))}
      </ol>
      {props.items.length > shown && (
        <button className="link" onClick={() => setShown(shown + NEXT_PAGE)}>
          Show more of {props.items.length}
        </button>
      )}
    </>
  );
}

function Evidence({ report }: { report: Envelope['evidence_report'] }): ReactNode {
  const lists = EVIDENCE_LISTS.filter((list) => report[list].length > 0);
  if (lists.length === 0 && !report.verification)
    return <p className="clear">No evidence has been recorded.</p>;
  return (
    <div className="card evidence">
      {lists.map((list) => (
        <details key={list} open={list !== 'verbatim_outputs'}>
          <summary>
            {words(list)} <span className="tally">{report[list].length}</span>
          </summary>
          <ExpandableList<Finding> className={`findings ${list}`} items={report[list]}>
            {(finding) =>
              list === 'commands_run' && typeof finding === 'string' ? (
                <Command>{finding}</Command>
              ) : (
                <Value of={finding} />
              )
            }
          </ExpandableList>
        </details>
      ))}
      {report.verification && (
        <details open>
          <summary>its own check</summary>
          <Value of={report.verification} />
        </details>
      )}
    </div>
  );
}

function TimelineRow({ entry: { at, event, field, by, summary } }: { entry: TimelineEntry }): ReactNode {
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

function Approvals({ contract_id }: { contract_id: string }): ReactNode {
  const query = useLive('listApprovals', { contract_id, limit: 20 }, { topics: ['approvals'] });
  return (
    <Loaded query={query}>
      {({ approvals }) => approvals.map((each) => <Approval key={each.approval_id} approval={each} />)}
    </Loaded>
  );
}

/** What the viewer can do to end this contract's wait. */
function WaitActions({ contract }: { contract: ContractView }): ReactNode {
  const { contract_id, state, envelope, delegator } = contract;
  const me = useMe();
  if (state === 'NEEDS_VERIFICATION' && mayVerify(me, contract))
    return (
      <Section title="Your verdict">
        <Verdict contract={contract} />
      </Section>
    );
  if ((state !== 'NEEDS_INPUT' && state !== 'BLOCKED') || (me.role !== 'human' && delegator !== me.id))
    return null;
  const asked = state === 'NEEDS_INPUT' ? envelope.input_request : undefined;
  return (
    <Section title="It waits for an answer">
      <Prose>{asked?.question ?? envelope.agent_status.next_action}</Prose>
      <Answer
        options={asked?.options ?? []}
        send={(answer) => call('answerContract', { contract_id, answer })}
      />
    </Section>
  );
}

function Record({ contract }: { contract: ContractView }): ReactNode {
  const { status, state, phase, envelope, history, timeline, timeline_start } = contract;
  if (!contract.adopted && contract.approvals.length === 0)
    return <p className="clear">{contract.agent} has written nothing in this contract.</p>;
  const outcomes = history.flatMap(({ outcome }) =>
    outcome && (outcome.answer ?? outcome.evidence) ? [outcome] : [],
  );
  return (
    <>
      <Facts
        of={{
          Contract: (
            <Badge tone={state === 'COMPLETE' ? 'good' : status === 'waiting' ? 'warn' : 'plain'}>
              {words(state)}
            </Badge>
          ),
          Phase: phase,
          'Last written': <Ago at={contract.last_activity_at} />,
          Next: status !== 'closed' && <Text>{contract.next_action}</Text>,
          'Cut short': contract.cut_reason && 'it fell silent',
          Degraded: contract.degraded && 'a turn ended unfinalized',
        }}
      />
      {status === 'waiting' && <WaitActions key={history.length} contract={contract} />}
      {contract.approvals.length > 0 && (
        <Section title="Approvals">
          <Approvals contract_id={contract.contract_id} />
        </Section>
      )}
      <Section title="Evidence">
        <Evidence report={envelope.evidence_report} />
      </Section>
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
      <Section title="Timeline, newest first">
        <ExpandableList className="timeline" items={timeline.toReversed()}>
          {(entry) => <TimelineRow entry={entry} />}
        </ExpandableList>
        {timeline_start > 0 && (
          <p className="muted">{timeline_start} earlier moments are in the audit log.</p>
        )}
      </Section>
    </>
  );
}

const useContract = (contract_id: string): ReturnType<typeof useLive<'getContract'>> =>
  useLive('getContract', { contract_id }, { topics: ['contracts'], minIntervalMs: 1500 });

export function Contract({ id }: { id: string }): ReactNode {
  return <Loaded query={useContract(id)}>{(contract) => <Record contract={contract} />}</Loaded>;
}

export function ContractPanel({ id, onClose }: PanelProps): ReactNode {
  return (
    <Dialog drawer title={<Text>{`Contract ${id}`}</Text>} onClose={onClose}>
      <Loaded query={useContract(id)}>
        {(contract) => (
          <>
            {contract.goal && (
              <div className="question">
                <Prose>{contract.goal}</Prose>
              </div>
            )}
            {contract.success_criteria.length > 0 && <Bullets items={contract.success_criteria} />}
            <Facts
              of={{
                Worker: <Party id={contract.agent} />,
                Task: contract.task_id && <TaskLink id={contract.task_id} />,
              }}
            />
            {contract.result !== undefined && contract.result !== null && (
              <Section title="Result">
                <Value of={contract.result} />
              </Section>
            )}
            <Record contract={contract} />
          </>
        )}
      </Loaded>
    </Dialog>
  );
}
