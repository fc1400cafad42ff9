import { generateKeyPair } from '#protocol';
import { InMemoryBus } from '#testing';
import { createAudit } from '../../apps/audit/src/audit';
import { signerWith } from '../../apps/audit/src/checkpoints';
import { directory } from '../../apps/gateway/src/auth/directory';
import { closingAs, FINISHED, QUESTION } from '../support/turns';
import { DECIDERS, TEAM, verbsOf } from '../support/work-queue';

// A snapshot or a database is read by any release whose decider has the same version. If a list below changes,
// raise that version rather than update the list, unless old rows are sure to work as they are.

const SPECS = [...DECIDERS, createAudit(signerWith(generateKeyPair().privateKey)), directory];
const bus = new InMemoryBus(SPECS);
const fieldsSeen = new Map(SPECS.map(({ decider }) => [decider.service, new Map<string, Set<string>>()]));

function collectFields(value: unknown, fields: Set<string>) {
  if (typeof value !== 'object' || value === null) return;
  for (const [name, inner] of Object.entries(value)) {
    if (inner !== undefined && !Array.isArray(value)) fields.add(name);
    collectFields(inner, fields);
  }
}

function noteRows() {
  for (const { spec, store, archive } of bus.services) {
    const tables = fieldsSeen.get(spec.decider.service)!;
    const rows = [
      ...store.dump().flatMap(([name, rows]) => rows.map(([, row]) => [name, row] as const)),
      ...[...archive.rows].map(([key, row]) => [`archive ${key.split(':')[0]}`, row] as const),
    ];
    for (const [name, row] of rows) {
      if (!tables.has(name)) tables.set(name, new Set());
      collectFields(row, tables.get(name)!);
    }
  }
}

beforeAll(async () => {
  const { call, delegate, receive, respond, send, task } = verbsOf(bus.given(TEAM));
  const finalize = async (id: string, request: object) =>
    call('dev', 'finalizeContract', { contract_id: (await task(id)).contract_id, ...request });
  for (const step of [
    () => delegate('build', 'lead', 'dev', { budget: { usd: 5 }, retries: 1 }),
    () => receive('dev', { keep: true, max_tasks: 1 }),
    () => delegate('test', 'dev', 'qa', { parent_task_id: 'build' }),
    () => delegate('ship', 'lead', 'ops', { depends_on: ['build'] }),
    () => receive('qa'),
    () => call('qa', 'reportUsage', { id: 'test', usd: 1 }),
    () => respond('test', 'qa', 'completed', { result: 'ok' }),
    () => send('lead', { type: 'message', id: 'hello', to: 'qa', body: 'Hello' }),
    () => finalize('build', closingAs('NEEDS_INPUT', QUESTION)),
    async () =>
      call('lead', 'answerContract', { contract_id: (await task('build')).contract_id, answer: 'a' }),
    () => finalize('build', { patch: FINISHED, result: 'built' }),
    () => send('ops', { type: 'human_escalation', escalation: { reason: 'unsure', question: 'Ship it?' } }),
  ]) {
    await step();
    noteRows();
  }
});

it.each(SPECS.map(({ decider }) => [decider.service, decider.version] as const))(
  'the rows of %s have the fields of its version %i',
  (service) => {
    const lines = [...fieldsSeen.get(service)!].map(
      ([name, fields]) => `${name}: ${[...fields].sort().join(' ')}`,
    );
    expect(lines.sort()).toMatchSnapshot();
  },
);
