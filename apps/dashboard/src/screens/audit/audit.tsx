import { Download, ScrollText, ShieldCheck } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import type { AuditRecord } from '#protocol';
import { useLive } from '../../bus/live';
import { AgentFilter } from '../../ui/agent-options';
import { Dialog } from '../../ui/dialog';
import { download } from '../../ui/download';
import { plural, timeOfDay } from '../../ui/format';
import { Filter, Pager, usePages } from '../../ui/forms';
import { Route, TaskLink, useAddress } from '../../ui/links';
import { Empty, Facts, Loaded, Screen, Section } from '../../ui/parts';
import { Text, Value } from '../../ui/text';
import { Ago } from '../../ui/time';
import { ProofButton } from './proof';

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

const timeOf = (local: string | undefined): string | undefined =>
  local && !Number.isNaN(Date.parse(local)) ? new Date(local).toISOString() : undefined;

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

function RecordPanel({ index, onClose }: { index: number; onClose: () => void }): ReactNode {
  const query = useLive(
    'searchAudit',
    { order: 'desc', after: index + 1, limit: 1, bodies: true },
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
          records.map(({ body, ...header }) => (
            <div key={header.index} className="stack">
              <Section title="Record">
                <Value of={header} />
              </Section>
              {body && (
                <Section title="The sender’s exact text">
                  <div className="json">
                    <Value of={body} />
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

function Records({
  records,
  onOpen,
}: {
  records: AuditRecord[];
  onOpen: (index: number) => void;
}): ReactNode {
  return (
    <table className="card dense">
      <thead>
        <tr>
          <th>Record</th>
          <th className="wide-only">Time</th>
          <th>Event</th>
          <th className="wide-only">Who</th>
          <th className="wide-only">Task</th>
        </tr>
      </thead>
      <tbody>
        {records.map((record) => {
          const { index, at, type } = record;
          const task = textAt(record, 'task_id');
          return (
            <tr key={index}>
              <td>
                <button className="link id" aria-label={`Record ${index}`} onClick={() => onOpen(index)}>
                  {index}
                </button>
              </td>
              <td className="wide-only muted">
                <time dateTime={at}>
                  {new Date(at).toLocaleDateString()} {timeOfDay(at)}
                </time>
              </td>
              <td className="main-cell">
                <p className="one-line">
                  <strong>{type}</strong>{' '}
                  <span className="muted">
                    <Text>{OUTCOMES.flatMap((field) => textAt(record, field) ?? []).join(' · ')}</Text>
                  </span>
                </p>
              </td>
              <td className="wide-only">
                <Parties record={record} />
              </td>
              <td className="wide-only">{task && <TaskLink id={task} />}</td>
            </tr>
          );
        })}
      </tbody>
    </table>
  );
}

export function Audit(): ReactNode {
  const [{ of, about, type, since, until }, change] = useAddress();
  const [opened, setOpened] = useState<number>();
  const filters = { agent: of, task: about, type, since: timeOf(since), until: timeOf(until) };
  const pages = usePages(filters);
  const query = useLive(
    'searchAudit',
    { ...filters, order: 'desc', limit: PAGE, after: pages.after },
    { topics: pages.after ? [] : ['audit'], minIntervalMs: 3000, keepPrevious: true },
  );
  return (
    <Screen title="Audit" lead="Everything that happened, in order, and the means to prove it.">
      <Checkpoint />
      <div className="toolbar">
        <AgentFilter label="Agent" value={of} onChange={(of) => change({ of })} />
        <Filter label="Task id" value={about} onChange={(about) => change({ about })} />
        <Filter label="Event type" value={type} onChange={(type) => change({ type })} />
        {Object.entries({ since, until }).map(([name, value]) => (
          <label key={name} className="row muted">
            {name}
            <input
              type="datetime-local"
              defaultValue={value}
              onChange={({ target }) => change({ [name]: target.value || undefined })}
            />
          </label>
        ))}
        {about && <ProofButton of={{ task: about }}>Proof of this task</ProofButton>}
      </div>
      <Loaded query={query}>
        {({ records, next }) => (
          <>
            {records.length > 0 ? (
              <div data-steady>
                <Records records={records} onOpen={setOpened} />
              </div>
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
      {opened !== undefined && <RecordPanel index={opened} onClose={() => setOpened(undefined)} />}
    </Screen>
  );
}
