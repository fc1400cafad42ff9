import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { check, type Rule } from './checker';
import { merkleRoots } from './checker/crypto';
import { joinExports } from './checker/exports';
import { type LogRecord, recordsOf } from './checker/log';
import { WAIT_LIMIT_MS } from './clients/workload';
import { cutClients, fault, restoreStaleRedis, wipeHistory, wipeRedis } from './faults';
import type { History } from './history';
import { PLANTED_DEFECTS } from './planted-defects';
import { Run } from './run';

/** Each wait inside has a limit of its own, and names what it waited for. */
const BACKSTOP_MS = 900_000;
const run = new Run('ci', 512 * 1024 ** 2);
let history: History;
/** The same, with the archive files and the live log joined into one export that is easy to alter. */
let joined: History;
let withAmnesia: History;

/** Stops at the first violation that fits. */
function finds(doctored: History, rule: Rule, words = '') {
  for (const [broken, detail] of check(doctored)) if (broken === rule && detail.includes(words)) return true;
  return false;
}

async function runFaults() {
  await run.start();
  await run.round([
    fault('kill', "the log's NATS leader"),
    fault('kill', 'a gateway'),
    fault('isolate', "a service's leader"),
    restoreStaleRedis,
  ]);
  // This round waits for a trim, and begins in the middle of it.
  await run.round(
    [
      fault('kill', "policy's leader"),
      fault('pause', "the router's leader"),
      fault('kill', 'a worker on the SDK'),
      fault('kill', 'a worker that polls'),
      cutClients,
      wipeRedis,
      wipeHistory,
    ],
    WAIT_LIMIT_MS,
  );
  await run.workload.waitForEveryKindOfWork();
  history = await run.workload.finish();
  const lines = [...joinExports(history).lines, history.audit.lines.at(-1)!];
  joined = { ...history, audit: { ...history.audit, archives: [], lines } };

  run.workload.startMail();
  await PLANTED_DEFECTS.amnesia(run);
  withAmnesia = await run.workload.finish();
}

// The bus stops before the checks, which would block this process, and with it every proxy.
beforeAll(() => runFaults().finally(() => run.stop()), BACKSTOP_MS);

it('keeps every promise through kills, pauses, cuts, trims and a lost Redis', () => {
  expect([...check(history)]).toEqual([]);
  expect(history.sent.filter(({ outcome }) => outcome === 'unknown')).toEqual([]);
  expect(new Set(history.arrivals.map(({ sender }) => sender)).size).toBe(9);
});

describe('the checker', () => {
  const accepted = ({ sent }: History) => sent.find(({ outcome }) => outcome === 'accepted')!;
  const completed = ({ tasks }: History) => tasks.find(({ closes }) => closes.includes('completed'))!;
  const lineOf = (h: History, matches: Partial<LogRecord>) =>
    h.audit.lines.findIndex((line) => {
      const record = JSON.parse(line);
      return Object.entries(matches).every(([key, value]) => record[key] === value);
    });
  const rewrite = (h: History, matches: Partial<LogRecord>, from: string | RegExp, to: string) => {
    const line = lineOf(h, matches);
    h.audit.lines[line] = h.audit.lines[line]!.replace(from, to);
  };
  const repeat = (h: History, matches: Partial<LogRecord>) =>
    h.audit.lines.splice(-1, 0, h.audit.lines[lineOf(h, matches)]!);
  const lose = (h: History, { mark }: { mark: string }) =>
    (h.arrivals = h.arrivals.filter((arrival) => arrival.mark !== mark));

  it('finds only that a log with no records missing was not trimmed', () => {
    expect([...check(joined)]).toEqual([
      ['not-trimmed', expect.stringContaining('The live log has record 0')],
    ]);
  });

  it.each<[string, Rule, (h: History) => unknown]>([
    ['an accepted message that never came', 'lost', (h) => lose(h, accepted(h))],
    [
      'drop-box mail that never came',
      'lost',
      (h) =>
        lose(
          h,
          h.sent.find(({ outcome }) => outcome === 'stored')!,
        ),
    ],
    [
      'delegations that never came',
      'lost',
      (h) => (h.taskMail = h.taskMail.filter(({ type }) => type !== 'task_delegation')),
    ],
    [
      'a result that never came',
      'lost',
      (h) => (h.taskMail = h.taskMail.filter(({ ref }) => ref !== completed(h).refs[1])),
    ],
    ['a refused result that was kept', 'refused-but-kept', (h) => completed(h).refs.pop()],
    ['mail out of order', 'reordered', (h) => h.arrivals.reverse()],
    [
      'a refused message that came',
      'refused-but-kept',
      (h) => {
        const { sender, to, mark } = h.sent.find(({ outcome }) => outcome === 'refused')!;
        h.arrivals.push({ sender, recipient: to, mark, ref: 'x' });
      },
    ],
    ['one message under two refs', 'accepted-twice', (h) => h.arrivals.push({ ...h.arrivals[0]!, ref: 'x' })],
    ['mail that no one sent', 'invented', (h) => h.arrivals.push({ ...h.arrivals[0]!, mark: 'x' })],
    ['mail for someone else', 'invented', (h) => h.arrivals.push({ ...h.arrivals[0]!, recipient: 'x' })],
    [
      'mail that came back after its ack',
      'back-after-ack',
      (h) => h.arrivals.unshift({ ...h.arrivals[0]!, acked: true }),
    ],
    ['a cancel accepted beside a result', 'closed-twice', (h) => completed(h).closes.push('cancelled')],
    [
      'a cancel heard beside a result',
      'closed-twice',
      (h) => h.taskMail.push({ task: completed(h).id, type: 'task_cancel', ref: 'x' }),
    ],
    [
      'two closes in the log',
      'closed-twice',
      (h) => repeat(h, { type: 'task.closed', task_id: completed(h).id }),
    ],
    [
      'two finalizes in the log',
      'closed-twice',
      (h) => repeat(h, { type: 'contract.finalized', contract_id: completed(h).contract }),
    ],
    ['a task that reads as open again', 'close-forgotten', (h) => (completed(h).final!.status = 'pending')],
    ['a lost contract write', 'evidence-lost', (h) => completed(h).final!.findings.pop()],
    [
      'a contract write made twice',
      'accepted-twice',
      (h) => completed(h).final!.findings.push(completed(h).findings[0]!),
    ],
    [
      'a text that outlived its erasure',
      'not-erased',
      (h) => rewrite(h, { kind: 'task_delegation', from: 'lead' }, 'Ship it', h.erasures[0]!.secret),
    ],
    [
      'a body that no one erased',
      'erased-unduly',
      (h) => rewrite(h, { kind: 'task_delegation' }, /,"salt":.*/, ',"erased":true}'),
    ],
    ['a command granted twice', 'reserved-twice', (h) => h.grants.push(h.grants[0]!)],
    [
      'a command reserved twice in the log',
      'reserved-twice',
      (h) => repeat(h, { type: 'approval.reserved' }),
    ],
    [
      'a command granted unsigned',
      'reserved-unduly',
      (h) =>
        rewrite(h, { type: 'approval.approved', approval_id: h.grants[0]!.approval }, 'approved', 'expired'),
    ],
    [
      'a command granted after its task closed',
      'reserved-unduly',
      (h) => rewrite(h, { type: 'task.closed', task_id: h.grants[0]!.task }, /"index":\d+/, '"index":0'),
    ],
    [
      'a result that the log lacks',
      'log-incomplete',
      (h) => rewrite(h, { type: 'message.accepted', ref: completed(h).refs[1] }, 'message.accepted', 'x'),
    ],
    ['a completed task with no finalize', 'log-incomplete', (h) => (completed(h).contract = 'x')],
    ['a grant that the log lacks', 'log-incomplete', (h) => h.grants.push({ ...h.grants[0]!, command: 9 })],
    [
      'a message that the log lacks',
      'log-incomplete',
      (h) => h.audit.lines.splice(lineOf(h, { type: 'message.accepted', ref: accepted(h).ref }), 1),
    ],
    [
      'a changed body',
      'log-invalid',
      (h) => rewrite(h, { kind: 'task_delegation', from: 'lead' }, 'Ship it', 'Sink it'),
    ],
    [
      'a changed record',
      'log-invalid',
      (h) => rewrite(h, { type: 'task.closed' }, /"at":"\d{4}/, '"at":"1999'),
    ],
    ['a rewritten past', 'log-forked', (h) => rewrite(h, { index: 0 }, /"at":"\d{4}/, '"at":"1999')],
    [
      'a log cut back to one of its own checkpoints',
      'log-forked',
      (h) => {
        const { size, note } = recordsOf(h.audit.lines).find(
          ({ type }) => type === 'audit.checkpoint',
        ) as any;
        h.audit.lines.splice(size, Infinity, JSON.stringify({ checkpoint: note }));
      },
    ],
    ["another key's log", 'log-invalid', (h) => (h.audit.key = h.publicKeys.worker!)],
    [
      "a message that is not its sender's",
      'log-invalid',
      (h) => (h.publicKeys['http-signed'] = h.publicKeys.worker!),
    ],
    ['an answer that no fault excuses', 'wrong-answer', (h) => h.unexpectedErrors.push('NOT_FOUND')],
  ])('finds %s', (_name, rule, doctor) => {
    const doctored = structuredClone(joined);
    doctor(doctored);
    expect(finds(doctored, rule)).toBe(true);
  });

  const planned = (h: History, kind: string) => h.planned.find(({ id }) => id.startsWith(kind))!;
  const runOf = (h: History, kind: string) => h.runs.find(({ task }) => task === planned(h, kind).id)!;
  const first = (h: History, kind: string, type: string) => ({ type, task_id: planned(h, kind).id });
  const drop = (h: History, matches: Partial<LogRecord>) => h.audit.lines.splice(lineOf(h, matches), 1);

  /** Which orders a real run shows is up to chance, so these are added to its log, in a queue of their own. */
  const append = (h: History, ...records: (object | object[])[]) =>
    h.audit.lines.splice(
      -1,
      0,
      ...records
        .flat()
        .map((each) => JSON.stringify({ at: new Date().toISOString(), from: 'a', agent: 'b', ...each })),
    );
  const note = (ref: string, more = {}) => ({
    type: 'message.accepted',
    kind: 'message',
    ref,
    recipients: ['b'],
    ...more,
  });
  const task = (ref: string, priority?: string) => [
    note(ref, { kind: 'task_delegation', task_id: ref }),
    { type: 'task.opened', ref, task_id: ref, priority },
  ];
  const given = (ref: string, instance = 'one', more = {}) => ({
    type: 'message.delivered',
    ref,
    instance,
    ...more,
  });
  const claimed = (ref: string, instance = 'one') => given(ref, instance, { task_id: ref, claimed: true });
  const maybeGiven = { type: 'message.maybe_delivered', ref: 'p' };
  const push = (lease: string, attempt = 1) => ({ agent: 'b', ref: 'p', receipt: `a.p.${lease}`, attempt });

  it.each<[string, Rule, string, (h: History) => unknown]>([
    ['a broadcast that missed a member', 'lost', 'never reached x', (h) => h.channels.news!.push('x')],
    ['a broadcast to someone outside', 'invented', '', (h) => h.channels.news!.pop()],
    ['a note that no instance heard', 'lost', 'The note', (h) => h.notesSent.push('x')],
    [
      'a response that its planner never got',
      'lost',
      'The response',
      (h) => (planned(h, 'flaky').responses = []),
    ],
    [
      'two responses to a planned task',
      'closed-twice',
      'The planner',
      (h) => planned(h, 'flaky').responses.push('x'),
    ],
    [
      'a planned task that closed twice',
      'closed-twice',
      'The log',
      (h) => repeat(h, first(h, 'chore', 'task.closed')),
    ],
    [
      'a planned task that never closed',
      'wrong-outcome',
      'logged undefined',
      (h) => drop(h, first(h, 'chore', 'task.closed')),
    ],
    [
      'a task that outlived its dependency',
      'wrong-outcome',
      'should be cancelled',
      (h) => (planned(h, 'doomed').final!.status = 'completed'),
    ],
    [
      "another task's result",
      'wrong-outcome',
      'has the result',
      (h) => (planned(h, 'chore').final!.result = 'x'),
    ],
    [
      'a failure that cost two retries',
      'wrong-outcome',
      'retried 2',
      (h) => repeat(h, first(h, 'flaky', 'task.retrying')),
    ],
    [
      'a sub-task that was made again',
      'child-repeated',
      '',
      (h) => repeat(h, { type: 'task.opened', parent_task_id: planned(h, 'parent').id }),
    ],
    [
      'two equal requests that made one sub-task',
      'wrong-outcome',
      '1 sub-tasks',
      (h) => drop(h, { type: 'task.opened', parent_task_id: planned(h, 'parent').id }),
    ],
    [
      'a delivery before a dependency',
      'started-early',
      'had completed',
      (h) => drop(h, first(h, 'later', 'task.closed')),
    ],
    [
      'a delivery before a start time',
      'started-early',
      'delivered at',
      (h) => (planned(h, 'later').notBefore = '9999'),
    ],
    [
      'a retry before its back-off',
      'started-early',
      'delivered at',
      (h) => rewrite(h, first(h, 'flaky', 'task.retrying'), /"retry_at":"\d{4}/, '"retry_at":"9999'),
    ],
    ['a run before a start time', 'started-early', 'ran at', (h) => (runOf(h, 'later').at = '1999')],
    ['a run that lacks a result', 'started-early', 'without', (h) => runOf(h, 'dependent').inputs.pop()],
    [
      'a report that counts twice',
      'usage-wrong',
      'parent-',
      (h) => (planned(h, 'parent').final!.usage.tokens *= 2),
    ],
    ['a total that is off by a billionth', 'usage-wrong', 'The bus', (h) => (h.totalUsage!.usd += 1e-9)],
    ['a run with no claim', 'held-twice', 'no claim', (h) => h.runs.push({ ...h.runs[0]!, instance: 'x' })],
    [
      'two claims on one task',
      'held-twice',
      'while one',
      (h) => append(h, task('t'), claimed('t'), claimed('t', 'two')),
    ],
    [
      'an instruction for another instance',
      'misrouted',
      '',
      (h) =>
        append(h, task('t'), claimed('t'), note('n', { task_id: 't' }), given('n', 'two', { task_id: 't' })),
    ],
    [
      'a note ahead of a note',
      'overtaken',
      'the message n',
      (h) => append(h, note('n'), note('m'), given('m')),
    ],
    [
      'a task ahead of its context',
      'overtaken',
      'the message n',
      (h) => append(h, note('n'), task('t'), claimed('t')),
    ],
    [
      'a task whose context another instance holds',
      'overtaken',
      'the message n',
      (h) => append(h, note('n'), task('t'), given('n', 'two'), claimed('t')),
    ],
    [
      'a note ahead of a task that had a slot',
      'overtaken',
      'free slot',
      (h) => {
        h.notesHeard.push({ ref: 'n', slotFree: true });
        append(h, task('t'), note('n'), given('n'), { type: 'message.acked', ref: 'n' });
      },
    ],
    [
      'tasks out of order outside a pool',
      'overtaken',
      'no capacity',
      (h) => append(h, task('t'), task('u', 'high'), given('u')),
    ],
    [
      'an urgent task left waiting',
      'priority-ignored',
      '',
      (h) => append(h, task('t', 'high'), task('u'), claimed('u')),
    ],
    [
      'an older task left waiting',
      'priority-ignored',
      '',
      (h) => append(h, task('t'), task('u'), claimed('u')),
    ],
    [
      'an A2A message that made two tasks',
      'accepted-twice',
      'A2A',
      (h) => (h.a2aCalls[0]!.answers[1]!.task = 'x'),
    ],
    ['an A2A task that the log lacks', 'log-incomplete', 'A2A', (h) => (h.a2aCalls[0]!.messageId = 'x')],
    ['an A2A answer with no result', 'wrong-outcome', 'A2A', (h) => delete h.a2aCalls[0]!.answers[0]!.text],
    [
      'an artifact that the log lacks',
      'log-incomplete',
      'artifact',
      (h) => drop(h, { type: 'artifact.stored', sha256: h.uploads[0]!.sha256 }),
    ],
    ['an artifact that is gone', 'lost', 'artifact', (h) => h.uploads[0]!.downloads.pop()],
    ['an artifact with other bytes', 'artifact-changed', '', (h) => h.uploads[0]!.downloads.push('x')],
    [
      'a push under a lease that the log lacks',
      'push-unrecorded',
      '',
      (h) => {
        append(h, given('p', 'one', { socket: true, lease: 'one', attempt: 1 }));
        h.pushes.push(push('two'));
      },
    ],
    [
      'a push with another attempt than the log has',
      'push-unrecorded',
      '',
      (h) => {
        append(h, given('p', 'one', { socket: true, lease: 'one', attempt: 2 }));
        h.pushes.push(push('one'));
      },
    ],
    [
      'a repeat that is logged as the first attempt',
      'repeat-unmarked',
      'logged',
      (h) => append(h, maybeGiven, given('p', 'one', { attempt: 1 })),
    ],
    [
      'a repeat that came as the first attempt',
      'repeat-unmarked',
      'came again',
      (h) => {
        append(h, maybeGiven);
        h.pushes.push(push('one'), push('two'));
      },
    ],
    [
      'a trim of an open task',
      'trimmed-unduly',
      'The task bookmark-1 ',
      (h) => rewrite(h, { type: 'task.closed', task_id: 'bookmark-1' }, 'task.closed', 'x'),
    ],
    [
      'a trim of unread mail',
      'trimmed-unduly',
      'The message',
      (h) => rewrite(h, { type: 'message.acked' }, 'message.acked', 'x'),
    ],
    [
      'a trim within the limit',
      'trimmed-unduly',
      'within the limit',
      (h) => (h.audit.retentionMs = BACKSTOP_MS),
    ],
    [
      'a run with no trim',
      'not-trimmed',
      'No trim',
      (h) => (h.audit.lines = h.audit.lines.filter((line) => !line.includes('"log.trimmed"'))),
    ],
    [
      'a task that was gone before its trim',
      'wrong-answer',
      'bookmark-1 ',
      (h) => h.notFound.push({ task: 'bookmark-1', at: '1999' }),
    ],
    [
      'a task that was gone with no trim',
      'wrong-answer',
      'no trim',
      (h) => h.notFound.push({ task: h.planned.at(-1)!.id, at: '9999' }),
    ],
  ])('finds %s', (_name, rule, words, doctor) => {
    const doctored = structuredClone(joined);
    doctor(doctored);
    expect(finds(doctored, rule, words)).toBe(true);
  });

  it.each<[string, Rule, string, (archives: string[][]) => unknown]>([
    ['a missing archive file', 'archive-broken', 'No file has', (archives) => archives.splice(0)],
    [
      'files that disagree',
      'archive-broken',
      'disagree',
      (archives) => archives.unshift(archives[0]!.map((line) => line.replace(/"at":"\d{4}/, '"at":"1999'))),
    ],
    [
      'an archive file with the wrong checkpoint',
      'log-invalid',
      'from record 0',
      (archives) => archives[0]!.splice(-1, 1, history.audit.lines.at(-1)!),
    ],
  ])('finds %s', (_name, rule, words, doctor) => {
    const doctored = structuredClone(history);
    doctor(doctored.audit.archives);
    expect(finds(doctored, rule, words)).toBe(true);
  });

  it('excuses a lost record that the next router owned up to, and a late call about trimmed work', () => {
    const doctored = structuredClone(history);
    doctored.notFound.push({ task: planned(history, 'solo').id, at: '9999' });
    append(doctored, maybeGiven, given('p', 'one', { socket: true, lease: 'two', attempt: 2 }));
    doctored.pushes.push(push('one'), push('two', 2));
    // The added records are in no checkpoint.
    expect([...check(doctored)].filter(([rule]) => rule !== 'log-invalid')).toEqual([]);
  });

  it('finds a fault that is planted in the running bus', () => {
    expect(finds(withAmnesia, 'accepted-twice')).toBe(true);
  });

  it('hashes the empty tree and an empty leaf as RFC 6962 does', () => {
    const hex = (size: number) => Buffer.from(merkleRoots([''])(size), 'base64').toString('hex');
    expect(hex(0)).toBe('e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855');
    expect(hex(1)).toBe('6e340b9cffb37a989ca544e6bb780a2c78901d3fb33738768511a30617afa01d');
  });

  it('imports nothing but itself, the shape of a history and node:crypto', () => {
    const folder = join(__dirname, 'checker');
    const imports = [...readdirSync(folder), '../history.ts'].flatMap((file) =>
      [...readFileSync(join(folder, file), 'utf8').matchAll(/(?:from |import[ (]|require\()'(.+?)'/g)].map(
        ([, name]) => name!,
      ),
    );
    expect(new Set(imports.filter((name) => !name.startsWith('./')))).toEqual(
      new Set(['../history', 'node:crypto']),
    );
  });
});
