import { once } from 'node:events';
import { readdirSync, readFileSync, watch } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { eventually } from '#launcher';
import { generateKeyPair, generateToken, hashToken, type Params } from '#protocol';
import { undelivered } from '../checker/mail';
import { undeliveredPlanMail } from '../checker/plans';
import { undeliveredTaskMail } from '../checker/work';
import type { SeededRandom } from '../seeded-random';
import { emptyHistory, type History } from '../history';
import { RETENTION_MS, type Testbed } from '../testbed';
import { callOverA2a } from './a2a-caller';
import { Bookmarks, SHELF } from './bookmarks';
import {
  type Door,
  DOOR_NAMES,
  type DoorName,
  dropBoxDoor,
  httpDoor,
  type Identity,
  natsDoor,
  sdkDoor,
} from './doors';
import { leakAndErase } from './eraser';
import { mcpDoor, serveOverMcp } from './mcp';
import { MCP_WORKER, noteResponse, PARENTS, Planner, POOL } from './planner';
import { noteMail, poll } from './recipient';
import { Sender } from './sender';
import { recordUnexpected, repeat, retryingOn, type RunState } from './run-state';
import { SoloPair } from './solo-pair';
import { Team } from './team';
import { Uploader } from './uploader';
import { WorkerProcesses } from './worker-processes';

const PACE_MS = 150;
const WITNESS_MS = 700;
/** Only for a wait that is stuck, so it is far longer than a slow machine needs. */
export const WAIT_LIMIT_MS = 240_000;
const LEAKED_TO = 'bystander';
const CHANNEL = 'news';
const DOORS = { sdk: sdkDoor, http: httpDoor, nats: natsDoor, dropbox: dropBoxDoor, mcp: mcpDoor };
const TWO_WAY = ['sdk', 'http', 'nats'] as const;
/** How many times more mail each of those gets than the channel, or the MCP reader, which takes ten at a time. */
const TWO_WAY_SHARE = 6;
const INSTANCES_AT_WORK = 4;
const MOVE_BOOKMARKS_MS = 1000;

type OpenDoor<Name extends DoorName> = Awaited<ReturnType<(typeof DOORS)[Name]>>;

function withinLimit<Result>(work: Promise<Result>): Promise<Result> {
  const late = sleep(WAIT_LIMIT_MS, undefined, { ref: false }).then(() =>
    Promise.reject(new Error('no end')),
  );
  return Promise.race([work, late]);
}

/** All the clients of a run, and the history that they write. */
export class Workload {
  readonly runState: RunState;
  readonly senders: Sender[] = [];
  private readonly teams: Team[] = [];
  private readonly doors: Door[] = [];
  private readonly admin: Door;
  private readonly workers: WorkerProcesses;
  soloPair!: SoloPair;
  private planner!: Planner;
  private uploader!: Uploader;
  private a2aCaller!: Identity;
  /** A finished task is among the log's first so many records. */
  private recordsWithWork = 0;
  private working: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly testbed: Testbed,
    private readonly random: SeededRandom,
  ) {
    this.doors.push((this.admin = httpDoor(testbed, testbed.cluster.admin)));
    this.workers = new WorkerProcesses(testbed);
    const history = emptyHistory(RETENTION_MS);
    this.runState = { history, paceMs: PACE_MS, busy: false, over: false } as RunState;
    this.runState.bookmarks = new Bookmarks(this.admin, this.runState);
  }

  async connect(): Promise<void> {
    await Promise.all([
      this.addMailClients(),
      this.addTeams(),
      this.addPools(),
      this.addUploader(),
      this.addSoloPair(),
      this.addIdleAgent(LEAKED_TO),
      this.addIdleAgent(SHELF),
    ]);
    this.listen(this.admin, () => undefined);
    await this.runState.bookmarks.move();
    this.runState.history.audit.key = (await this.admin.call('getCheckpoint', {})).public_key;
  }

  /** Starts the senders alone. */
  startMail(): void {
    this.runState.busy = true;
    this.working = Promise.all(this.senders.map((sender) => sender.run()));
  }

  start(): void {
    const { testbed, runState, planner } = this;
    this.startMail();
    this.working = Promise.all([
      this.working,
      // Two plans at a time.
      ...[...this.teams, planner, planner, this.uploader, this.soloPair].map((each) => each.run()),
      this.witness(),
      leakAndErase(this.admin, LEAKED_TO, runState),
      callOverA2a(testbed, this.a2aCaller, POOL, runState),
    ]);
  }

  /** Resolves once every sender has had a message taken since the call, and one of those has arrived. */
  async waitForMail(): Promise<void> {
    const since = performance.now();
    const { arrivals } = this.runState.history;
    const arrived = arrivals.length;
    const check = (): void => {
      const stuck = this.senders.filter(({ takenAt }) => (takenAt.at(-1) ?? 0) < since);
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
      this.workers.copyJournalTo(history);
      const { size } = new Set(history.runs.map(({ instance }) => instance));
      if (size < INSTANCES_AT_WORK) throw new Error(`Only ${size} instances have taken a task.`);
      if (this.soloPair.finishedTasks === 0) throw new Error('No task has finished on a lone socket.');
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
      ['finished plan', this.planner.finishedPlans],
      [
        'task done over MCP',
        planned.filter(({ id, responses }) => id.startsWith('mcp') && responses[0]).length,
      ],
      ['task on a lone socket', this.soloPair.finishedTasks],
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
      this.waitForTrim(this.recordsWithWork),
    ]);
  }

  /** Waits up to `ms` for a trim to write to the archive, and says whether one did. Its commit and purge are still to come. */
  waitForTrimToBegin(ms: number): Promise<boolean> {
    const watcher = watch(this.testbed.archiveDir);
    const written = once(watcher, 'change').then(() => true);
    return this.moveBookmarksUntil(Promise.race([written, sleep(ms, false, { ref: false })])).finally(() =>
      watcher.close(),
    );
  }

  /** Resolves once the log has lost all the records that it has now. */
  async waitForRetentionToCatchUp(): Promise<void> {
    await this.waitForTrim(await this.logSize());
  }

  /** Lets current work finish and mail arrive, then reads the final state from the bus. `start` may follow. */
  async finish(): Promise<History> {
    const { runState } = this;
    const { history } = runState;
    runState.busy = false;
    await withinLimit(this.working).catch((error) => recordUnexpected(runState, 'The work in hand', error));
    // The checker reports each message that is still missing after this.
    await this.whileShrinking(() => {
      this.workers.copyJournalTo(history);
      return [undelivered, undeliveredTaskMail, undeliveredPlanMail].flatMap((missing): unknown[] =>
        missing(history),
      ).length;
    });
    await this.readBack().catch((error) => recordUnexpected(runState, 'Reading back', error));
    this.workers.copyJournalTo(history);
    await this.exportLog().catch((error) => recordUnexpected(runState, 'Exporting the audit log', error));
    return structuredClone(history);
  }

  async close(): Promise<void> {
    Object.assign(this.runState, { busy: false, over: true });
    await Promise.all(this.doors.map((door) => door.close()));
  }

  /** Waits until nothing is left. It gives up only when that stops going down, so a slow machine is no failure. */
  private async whileShrinking(left: () => number): Promise<void> {
    for (let before = left(); before > 0; before = left()) {
      const shrank = await eventually(() => left() < before, { timeoutMs: WAIT_LIMIT_MS }).catch(() => false);
      if (!shrank) return;
    }
  }

  /** Resolves once a trim has been committed since the call, and at least this many records are gone. */
  private async waitForTrim(records: number): Promise<void> {
    const { testbed } = this;
    const before = await eventually(() => testbed.retention());
    const check = async (): Promise<void> => {
      const { removed, heldBack } = await testbed.retention();
      if (removed <= before.removed || removed < records)
        throw new Error(`Trims stopped at record ${removed}.\n${heldBack.join('\n')}`);
    };
    await this.moveBookmarksUntil(eventually(check, { timeoutMs: WAIT_LIMIT_MS }));
  }

  private moveBookmarksUntil<Result>(trim: Promise<Result>): Promise<Result> {
    const move = (): void => void this.runState.bookmarks.move();
    const timer = setInterval(move, MOVE_BOOKMARKS_MS);
    move();
    return trim.finally(() => clearInterval(timer));
  }

  private async logSize(): Promise<number> {
    return (await this.admin.call('getCheckpoint', {})).size;
  }

  private async addMailClients(): Promise<void> {
    const { runState, random } = this;
    const readers = await Promise.all(TWO_WAY.map((name) => this.addRecipient(name)));
    const mcpReader = await this.addRecipient('mcp');
    runState.history.channels[CHANNEL] = [...readers, mcpReader];
    const recipients = [...Array.from({ length: TWO_WAY_SHARE }, () => readers).flat(), mcpReader, CHANNEL];
    for (const name of DOOR_NAMES) {
      // MCP over HTTP cannot sign.
      for (const signs of name === 'mcp' ? [false] : [true, false]) {
        const identity = await this.register({ id: `${name}-${signs ? 'signed' : 'token'}` }, signs);
        this.senders.push(
          new Sender(name, await this.open(name, identity), recipients, runState, random.fork(identity.id)),
        );
        if (name === 'dropbox') this.listen(await this.open('http', identity));
      }
    }
  }

  private async addTeams(): Promise<void> {
    const [lead, worker, human] = await Promise.all([
      this.addActor({ id: 'lead', trust_level: 2 }, false),
      this.addActor({ id: 'worker' }, true),
      this.addActor({ id: 'human', role: 'human' }, true),
    ]);
    for (const doors of [lead, worker]) this.listen(doors[TWO_WAY.indexOf('http')] as Door);
    for (const name of ['red', 'blue'])
      this.teams.push(new Team(name, { lead, worker, human }, this.runState, this.random.fork(name)));
  }

  private async addPools(): Promise<void> {
    const [pool, parents, a2aCaller, doors] = await Promise.all([
      this.register({ id: POOL, contracts: false }, false),
      this.register({ id: PARENTS, trust_level: 2 }, true),
      this.register({ id: 'a2a-caller', trust_level: 2 }, false),
      this.addActor({ id: 'planner', trust_level: 3 }, false),
    ]);
    await this.workers.start({ pool, parents });
    void serveOverMcp(await this.open('mcp', await this.register({ id: MCP_WORKER }, false)), this.runState);
    this.a2aCaller = a2aCaller;
    this.planner = new Planner(doors, this.runState, this.random.fork('planner'));
    this.listen(doors[TWO_WAY.indexOf('http')] as Door, noteResponse);
  }

  private async addUploader(): Promise<void> {
    const add = async (id: string): Promise<OpenDoor<'sdk'>> =>
      this.open('sdk', await this.register({ id }, false));
    const [owner, reader] = await Promise.all([add('uploader'), add('downloader')]);
    this.uploader = new Uploader(owner.sdk, reader.sdk, this.runState, this.random.fork('uploader'));
  }

  private async addSoloPair(): Promise<void> {
    const [lead, worker] = await Promise.all([
      this.open('sdk', await this.register({ id: 'solo-lead', trust_level: 2 }, true)),
      this.open('sdk', await this.register({ id: 'solo-worker', contracts: false }, false)),
    ]);
    this.soloPair = new SoloPair(lead.sdk, worker.sdk, this.runState);
  }

  /** It acks whatever comes, since unread mail holds back every trim. */
  private async addIdleAgent(id: string): Promise<void> {
    this.listen(await this.open('http', await this.register({ id }, false)), () => undefined);
  }

  private async register(profile: Params<'putAgent'>, signs: boolean): Promise<Identity> {
    const keys = signs ? generateKeyPair() : undefined;
    if (keys) this.runState.history.publicKeys[profile.id] = keys.publicKey;
    // With a token of our own making, a retry is harmless.
    const token = generateToken();
    await this.admin.call('putAgent', {
      ...profile,
      public_key: keys?.publicKey,
      token_sha256: hashToken(token),
    });
    return { id: profile.id, token, privateKey: keys?.privateKey };
  }

  private async open<Name extends DoorName>(name: Name, identity: Identity): Promise<OpenDoor<Name>> {
    const door = await DOORS[name](this.testbed, identity);
    this.doors.push(door);
    return door as OpenDoor<Name>;
  }

  private async addActor(profile: Params<'putAgent'>, signs: boolean): Promise<Door[]> {
    const identity = await this.register(profile, signs);
    return Promise.all(TWO_WAY.map((name) => this.open(name, identity)));
  }

  private async addRecipient(name: DoorName): Promise<string> {
    const { runState } = this;
    const identity = await this.register({ id: `${name}-reader`, channels: [CHANNEL] }, false);
    const door = await this.open(name, identity);
    if ('sdk' in door) door.sdk.onMessage((message) => void noteMail(runState.history, identity.id, message));
    else if (name === 'mcp') void serveOverMcp(door, runState);
    else this.listen(door);
    return identity.id;
  }

  private listen(door: Door, note?: typeof noteMail): void {
    void poll(door, this.runState, this.random.fork(`${door.agent}'s inbox`), note);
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

  /** The live log comes first, so that the archive has whatever a last trim takes from it. */
  private async exportLog(): Promise<void> {
    const { audit } = this.runState.history;
    const { archiveDir } = this.testbed;
    const linesOf = (text: string): string[] => text.split('\n').filter(Boolean);
    const exportLive = async (): Promise<string[]> => {
      const pages: string[] = [];
      for (let after: string | null | undefined; after !== null;) {
        const page = await withinLimit(this.admin.call('exportAudit', { after }));
        pages.push(page.text);
        after = page.next;
      }
      return pages.flatMap(linesOf);
    };
    // A trim that overtakes an export ends it.
    audit.lines = await withinLimit(retryingOn(['NOT_FOUND'], exportLive));
    audit.archives = readdirSync(archiveDir)
      .filter((name) => name.endsWith('.jsonl'))
      .sort()
      .map((name) => linesOf(readFileSync(join(archiveDir, name), 'utf8')));
  }
}
