import { eventually } from '#launcher';
import { undelivered } from '../checker/mail';
import { undeliveredPlanMail } from '../checker/plans';
import { undeliveredTaskMail } from '../checker/work';
import type { SeededRandom } from '../seeded-random';
import { emptyHistory, type History } from '../history';
import { RETENTION_MS, type Testbed } from '../testbed';
import { callOverA2a } from './a2a-caller';
import { Bookmarks } from './bookmarks';
import { CHANNEL, Clients, LEAKED_TO } from './clients';
import { type Door, httpDoor } from './doors';
import { leakAndErase } from './eraser';
import { exportLog } from './log-export';
import { POOL } from './planner';
import { recordUnexpected, repeat, type RunState } from './run-state';
import { Trims } from './trims';
import { WAIT_LIMIT_MS, withinLimit } from './wait-limit';

const PACE_MS = 150;
const WITNESS_MS = 700;
const INSTANCES_AT_WORK = 4;

/** Sets the clients of a run to work, waits for what they must achieve, and completes the history that they write. */
export class Workload {
  readonly runState: RunState;
  readonly clients: Clients;
  readonly trims: Trims;
  private readonly admin: Door;
  /** A finished task is among the log's first so many records. */
  private recordsWithWork = 0;
  private working: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly testbed: Testbed,
    random: SeededRandom,
  ) {
    this.admin = httpDoor(testbed, testbed.cluster.admin);
    const history = emptyHistory(RETENTION_MS);
    this.runState = { history, paceMs: PACE_MS, busy: false, over: false } as RunState;
    this.runState.bookmarks = new Bookmarks(this.admin, this.runState);
    this.clients = new Clients(testbed, this.admin, this.runState, random);
    this.trims = new Trims(testbed, this.runState.bookmarks);
  }

  async connect(): Promise<void> {
    await this.clients.connect();
    await this.runState.bookmarks.move();
    this.runState.history.audit.key = (await this.admin.call('getCheckpoint', {})).public_key;
  }

  /** Starts the senders alone. */
  startMail(): void {
    this.runState.busy = true;
    this.working = Promise.all(this.clients.senders.map((sender) => sender.run()));
  }

  start(): void {
    const { testbed, runState } = this;
    const { teams, planner, uploader, soloPair, a2aCaller } = this.clients;
    this.startMail();
    this.working = Promise.all([
      this.working,
      // Two plans at a time.
      ...[...teams, planner, planner, uploader, soloPair].map((each) => each.run()),
      this.witness(),
      leakAndErase(this.admin, LEAKED_TO, runState),
      callOverA2a(testbed, a2aCaller, POOL, runState),
    ]);
  }

  /** Resolves once every sender has had a message taken since the call, and one of those has arrived. */
  async waitForMail(): Promise<void> {
    const since = performance.now();
    const { arrivals } = this.runState.history;
    const arrived = arrivals.length;
    const check = (): void => {
      const stuck = this.clients.senders.filter(({ takenAt }) => (takenAt.at(-1) ?? 0) < since);
      if (stuck.length > 0)
        throw new Error(`Sends did not resume for ${stuck.map(({ name }) => name).join(', ')}.`);
      if (arrivals.length === arrived) throw new Error('Deliveries did not resume.');
    };
    await eventually(check, { timeoutMs: WAIT_LIMIT_MS });
  }

  /** Resolves once most instances have run a handler, so that the first faults meet pools that are at work. */
  async waitForHandlers(): Promise<void> {
    const { history } = this.runState;
    const check = (): void => {
      this.clients.workers.copyJournalTo(history);
      const { size } = new Set(history.runs.map(({ instance }) => instance));
      if (size < INSTANCES_AT_WORK) throw new Error(`Only ${size} instances have taken a task.`);
      if (this.clients.soloPair.finishedTasks === 0)
        throw new Error('No task has finished on a lone socket.');
    };
    await eventually(check, { timeoutMs: WAIT_LIMIT_MS });
    this.recordsWithWork = await this.logSize();
  }

  /**
   * Resolves once every kind of work has succeeded since the call. A bus that refuses everything breaks no
   * rule of the checker's, so a run is worth nothing without this.
   */
  async waitForEveryKindOfWork(): Promise<void> {
    const { sent, tasks, planned, grants, erasures, a2aCalls, uploads, audit } = this.runState.history;
    const closed = (status: string): number => tasks.filter(({ closes }) => closes.includes(status)).length;
    const count = (): [string, number][] => [
      ['completed task', closed('completed')],
      ['cancelled task', closed('cancelled')],
      ['granted command', grants.length],
      ['refused reuse of an id', sent.filter(({ code }) => code === 'ID_REUSED').length],
      ['broadcast', sent.filter(({ to, outcome }) => to === CHANNEL && outcome === 'accepted').length],
      ['erasure', erasures.length],
      ['finished plan', this.clients.planner.finishedPlans],
      [
        'task done over MCP',
        planned.filter(({ id, responses }) => id.startsWith('mcp') && responses[0]).length,
      ],
      ['task on a lone socket', this.clients.soloPair.finishedTasks],
      ['answer over A2A', a2aCalls.filter(({ answers }) => answers.length > 0).length],
      ['downloaded artifact', uploads.filter(({ downloads }) => downloads.length > 0).length],
      ['checkpoint', new Set(audit.checkpoints).size],
    ];
    const before = new Map(count());
    const check = (): void => {
      const lacking = count().flatMap(([what, now]) => (now === before.get(what) ? what : []));
      if (lacking.length > 0) throw new Error(`There was no new ${lacking.join(', ')}.`);
    };
    await Promise.all([
      eventually(check, { timeoutMs: WAIT_LIMIT_MS }),
      this.trims.waitToRemove(this.recordsWithWork),
    ]);
  }

  /** Resolves once the log has lost all the records that it has now. */
  async waitForRetentionToCatchUp(): Promise<void> {
    // Minutes of work are read back and then trimmed, all under load.
    await this.trims.waitToRemove(await this.logSize(), 3 * WAIT_LIMIT_MS);
  }

  /** Lets current work finish and mail arrive, then reads the final state from the bus. `start` may follow. */
  async finish(): Promise<History> {
    const { runState } = this;
    const { history } = runState;
    runState.busy = false;
    await withinLimit(this.working).catch((error) => recordUnexpected(runState, 'The work in hand', error));
    // The checker reports each message that is still missing after this.
    await this.whileShrinking(() => {
      this.clients.workers.copyJournalTo(history);
      return [undelivered, undeliveredTaskMail, undeliveredPlanMail].flatMap((missing): unknown[] =>
        missing(history),
      ).length;
    });
    await this.readBack().catch((error) => recordUnexpected(runState, 'Reading back', error));
    this.clients.workers.copyJournalTo(history);
    await exportLog(this.admin, this.testbed.archiveDir, history).catch((error) =>
      recordUnexpected(runState, 'Exporting the audit log', error),
    );
    return structuredClone(history);
  }

  async close(): Promise<void> {
    Object.assign(this.runState, { busy: false, over: true });
    await this.clients.close();
  }

  /** Waits until nothing is left. It gives up only when that stops going down, so a slow machine is no failure. */
  private async whileShrinking(left: () => number): Promise<void> {
    for (let before = left(); before > 0; before = left()) {
      const shrank = await eventually(() => left() < before, { timeoutMs: WAIT_LIMIT_MS }).catch(() => false);
      if (!shrank) return;
    }
  }

  private async logSize(): Promise<number> {
    return (await this.admin.call('getCheckpoint', {})).size;
  }

  private witness(): Promise<void> {
    const { runState } = this;
    return repeat(runState, 'The witness', WITNESS_MS, async () =>
      runState.history.audit.checkpoints.push((await this.admin.call('getCheckpoint', {})).checkpoint),
    );
  }

  private async readBack(): Promise<void> {
    const { history, bookmarks } = this.runState;
    const reading = bookmarks.readAll();
    await this.whileShrinking(() => bookmarks.readsLeft);
    await withinLimit(reading);
    history.totalUsage = (await withinLimit(this.admin.call('getUsage', {}))).total;
  }
}
