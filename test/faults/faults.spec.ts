import { append, given, maybeGiven, planned, push } from './alterations/edits';
import { BROKEN_PROMISES } from './alterations/promises';
import { BROKEN_RECORDS } from './alterations/records';
import { BROKEN_SCHEDULING } from './alterations/scheduling';
import { check, type Rule } from './checker';
import { joinExports } from './checker/exports';
import { WAIT_LIMIT_MS } from './clients/wait-limit';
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
  it('finds only that a log with no records missing was not trimmed', () => {
    expect([...check(joined)]).toEqual([
      ['not-trimmed', expect.stringContaining('The live log has record 0')],
    ]);
  });

  it.each(BROKEN_PROMISES)('finds %s', (_name, rule, doctor) => {
    const doctored = structuredClone(joined);
    doctor(doctored);
    expect(finds(doctored, rule)).toBe(true);
  });

  it.each([...BROKEN_SCHEDULING, ...BROKEN_RECORDS])('finds %s', (_name, rule, words, doctor) => {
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
});
