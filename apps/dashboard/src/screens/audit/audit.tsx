import { Download, ScrollText, ShieldCheck } from 'lucide-react';
import type { ReactNode } from 'react';
import type { AuditRecord } from '#protocol';
import { useLive } from '../../bus/live';
import { readsBodies, useMe } from '../../bus/session';
import type { PanelProps } from '../../shell/shell';
import { useAddress } from '../../ui/address';
import { Dialog } from '../../ui/dialog';
import { download } from '../../ui/download';
import { AgentFilter, Filter } from '../../ui/filters';
import { fullTime, plural, timeOfDay } from '../../ui/format';
import { Open, Route, TaskLink } from '../../ui/links';
import { Pager, usePages } from '../../ui/pager';
import { Empty, Facts, Loaded, Screen, Section } from '../../ui/parts';
import { Prose, Text } from '../../ui/text';
import { Ago } from '../../ui/time';
import { Value } from '../../ui/value';
import { ProofButton } from './proof';
import { instantOf, TimeFilter } from './time-filter';

const PAGE = 40;
/** The fields that say how something turned out, whichever a record has. */
const OUTCOMES = [
  'kind',
  'status',
  'state',
  'result',
  'code',
  'decision',
  'urgency',
  'cause',
  'channel',
  'service',
];

const textAt = (record: AuditRecord, field: string): string | undefined =>
  typeof record[field] === 'string' ? record[field] : undefined;

const ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

function Parties({ record }: { record: AuditRecord }): ReactNode {
  const recipient = Array.isArray(record.recipients)
    ? (record.recipients[0] as string | undefined)
    : undefined;
  const named = [
    textAt(record, 'by') ?? textAt(record, 'from'),
    textAt(record, 'agent') ?? textAt(record, 'to') ?? recipient,
  ];
  const [from, to] = new Set(named.filter((party) => party !== undefined));
  return from && <Route from={from} to={to} />;
}

function Checkpoint(): ReactNode {
  const query = useLive('getCheckpoint', {}, { topics: ['audit'], minIntervalMs: 10_000 });
  return (
    <Loaded query={query}>
      {({ size, signed_at, root, key, checkpoint }) => (
        <section className="card checkpoint" aria-labelledby="checkpoint-title">
          <ShieldCheck aria-hidden />
          <div>
            <h2 id="checkpoint-title">
              Latest checkpoint: {plural(size, 'record')}, signed <Ago at={signed_at} />
            </h2>
            <p className="muted">
              Keep a copy away from the bus. It will expose any later change to these records.
            </p>
            <Facts of={{ Root: <code>{root}</code>, 'Signing key': <code>{key}</code> }} />
          </div>
          <button onClick={() => download(`remit-checkpoint-${size}.txt`, [checkpoint])}>
            <Download aria-hidden /> Download checkpoint
          </button>
        </section>
      )}
    </Loaded>
  );
}

export function RecordPanel({ id, onClose }: PanelProps): ReactNode {
  const index = Number(id);
  const query = useLive(
    'searchAudit',
    { order: 'desc', after: index + 1, limit: 1, bodies: readsBodies(useMe()) },
    { topics: [] },
  );
  return (
    <Dialog drawer title={`Record ${index}`} onClose={onClose}>
      <div className="actions">
        <ProofButton of={{ index }}>Download proof</ProofButton>
      </div>
      <p className="muted">
        Check it anywhere with <code>remit audit verify FILE --key KEY</code>.
      </p>
      <Loaded query={query}>
        {({ records }) =>
          records
            .filter((record) => record.index === index)
            .map(({ body, ...header }) => (
              <div key={header.index} className="stack">
                <Section title="Record">
                  <Value of={header} />
                </Section>
                {body && (
                  <Section title="The sender’s exact text">
                    <div className="source">
                      <Prose>{body}</Prose>
                    </div>
                  </Section>
                )}
              </div>
            ))
        }
      </Loaded>
    </Dialog>
  );
}

function Records({ records }: { records: AuditRecord[] }): ReactNode {
  return (
    <table className="card records" data-fast-changing>
      <thead>
        <tr>
          <th>Record</th>
          <th>Time ({ZONE})</th>
          <th>Event</th>
          <th>Who</th>
          <th>Task</th>
        </tr>
      </thead>
      <tbody>
        {records.map((record) => {
          const { index, at, type } = record;
          const task = textAt(record, 'task_id');
          return (
            <tr key={index}>
              <td>
                <Open panel="record" id={`${index}`} className="number">
                  <span className="visually-hidden">Record </span>
                  {index}
                </Open>
              </td>
              <td className="muted">
                <time dateTime={at} title={fullTime(at)}>
                  {new Date(at).toLocaleDateString()} {timeOfDay(at)}
                </time>
              </td>
              <td>
                <strong>{type}</strong>{' '}
                <span className="muted">
                  <Text>{OUTCOMES.flatMap((field) => textAt(record, field) ?? []).join(' · ')}</Text>
                </span>
              </td>
              <td>
                <Parties record={record} />
              </td>
              <td className="one-line">{task && <TaskLink id={task} />}</td>
            </tr>
          );
        })}
      </tbody>
    </table>
  );
}

export function Audit(): ReactNode {
  const { of, about, type, since, until } = useAddress();
  const filters = {
    agent: of,
    task: about,
    type,
    since: instantOf('since', since),
    until: instantOf('until', until),
  };
  const pages = usePages();
  const query = useLive(
    'searchAudit',
    { ...filters, order: 'desc', bodies: false, limit: PAGE, after: pages.after },
    { topics: pages.after ? [] : ['audit'], minIntervalMs: 3000 },
  );
  return (
    <Screen title="Audit" lead="Everything that happened, in order, and the means to prove it.">
      <Checkpoint />
      <div className="toolbar">
        <AgentFilter name="of" label="Agent" />
        <Filter name="about" label="Task id" />
        <Filter name="type" label="Event type" />
        <TimeFilter edge="since" />
        <TimeFilter edge="until" />
        {about && <ProofButton of={{ task: about }}>Proof of this task</ProofButton>}
      </div>
      <Loaded query={query}>
        {({ records, next }) => (
          <>
            {records.length > 0 ? (
              <Records records={records} />
            ) : (
              <Empty icon={ScrollText} title={next ? 'None in this stretch of the log' : 'No record matches'}>
                {next
                  ? 'Next searches further back.'
                  : 'Ids must match exactly. Clear a filter to widen the search.'}
              </Empty>
            )}
            <Pager pages={pages} next={next} />
          </>
        )}
      </Loaded>
    </Screen>
  );
}
