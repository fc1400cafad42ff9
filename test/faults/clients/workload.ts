import { setTimeout as sleep } from 'node:timers/promises';
import { eventually } from '#launcher';
import { generateKeyPair, generateToken, hashToken, type Params } from '#protocol';
import { undelivered } from '../checker/mail';
import { undeliveredTaskMail } from '../checker/work';
import type { SeededRandom } from '../seeded-random';
import { emptyHistory, type History } from '../history';
import type { Testbed } from '../testbed';
import { type Door, type DoorName, DOORS, httpDoor, type Identity, sdkDoor } from './doors';
import { leakAndErase } from './eraser';
import { noteMail, poll } from './recipient';
import { Sender } from './sender';
import { recordUnexpected, type RunState } from './run-state';
import { Team } from './team';

const PACE_MS = 150;
const WITNESS_MS = 700;
/** Only for a wait that is stuck, so it is far longer than a slow machine needs. */
export const WAIT_LIMIT_MS = 240_000;
const LEAKED_TO = 'bystander';
const TWO_WAY = ['sdk', 'http', 'nats'] as const;

/** All the clients of a run, and the history that they write. */
export class Workload {
  readonly runState: RunState = { history: emptyHistory(), paceMs: PACE_MS, busy: false, over: false };
  readonly senders: Sender[] = [];
  private readonly teams: Team[] = [];
  private readonly doors: Door[] = [];
  private readonly admin: Door;
  private working: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly testbed: Testbed,
    private readonly random: SeededRandom,
  ) {
    this.doors.push((this.admin = httpDoor(testbed, testbed.cluster.admin)));
  }

  async collectPerTick(): Promise<void> {
    const { runState, random } = this;
    const recipients = await Promise.all(TWO_WAY.map((name) => this.addRecipient(name)));
    for (const name of Object.keys(DOORS) as DoorName[]) {
      for (const signs of [true, false]) {
        const identity = await this.register({ id: `${name}-${signs ? 'signed' : 'token'}` }, signs);
        this.senders.push(
          new Sender(name, await this.open(name, identity), recipients, runState, random.fork(identity.id)),
        );
        if (name === 'dropbox') this.listen(await this.open('http', identity));
      }
    }
    const [lead, worker, human] = await Promise.all([
      this.addActor({ id: 'lead', trust_level: 2 }, false),
      this.addActor({ id: 'worker' }, true),
      this.addActor({ id: 'human', role: 'human' }, true),
    ]);
    for (const doors of [lead, worker]) this.listen(doors[TWO_WAY.indexOf('http')] as Door);
    for (const name of ['red', 'blue'])
      this.teams.push(new Team(name, { lead, worker, human }, runState, random.fork(name)));
    await this.register({ id: LEAKED_TO }, false);
    runState.history.audit.key = (await this.admin.call('getCheckpoint', {})).public_key;
  }

  start(): void {
    this.runState.busy = true;
    this.working = Promise.all([
      ...[...this.senders, ...this.teams].map((each) => each.run()),
      this.witness(),
      leakAndErase(this.admin, LEAKED_TO, this.runState),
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

  /**
   * Resolves once every kind of work has succeeded since the call. A bus that refuses everything breaks no
   * rule of the checker's, so a run is worth nothing without this.
   */
  async waitForEveryKindOfWork(): Promise<void> {
    const { sent, tasks, grants, erasures, audit } = this.runState.history;
    const closed = (status: string): number => tasks.filter(({ closes }) => closes.includes(status)).length;
    const count = (): [string, number][] => [
      ['completed task', closed('completed')],
      ['cancelled task', closed('cancelled')],
      ['granted command', grants.length],
      ['refused reuse of an id', sent.filter(({ code }) => code === 'ID_REUSED').length],
      ['erasure', erasures.length],
      ['checkpoint', new Set(audit.checkpoints).size],
    ];
    const before = new Map(count());
    const check = (): void => {
      const lacking = count().flatMap(([what, now]) => (now === before.get(what) ? what : []));
      if (lacking.length > 0) throw new Error(`There was no new ${lacking.join(', ')}.`);
    };
    await eventually(check, { timeoutMs: WAIT_LIMIT_MS });
  }

  /** Lets current work finish and mail arrive, then reads the final state from the bus. `start` may follow. */
  async finish(): Promise<History> {
    const { runState } = this;
    const { history } = runState;
    runState.busy = false;
    await this.retryOnOutage('Finishing the work in hand', this.working);
    // A timeout is ignored here, because the checker reports each missing message.
    const allArrived = (): boolean => undelivered(history).length + undeliveredTaskMail(history).length === 0;
    await eventually(allArrived, { timeoutMs: WAIT_LIMIT_MS }).catch(() => undefined);
    await this.retryOnOutage('Reading the tasks back', this.readTasks());
    await this.retryOnOutage('Exporting the audit log', this.exportLog());
    return structuredClone(history);
  }

  async close(): Promise<void> {
    Object.assign(this.runState, { busy: false, over: true });
    await Promise.all(this.doors.map((door) => door.close()));
  }

  private async retryOnOutage(what: string, work: Promise<unknown>): Promise<void> {
    const late = sleep(WAIT_LIMIT_MS, undefined, { ref: false }).then(() =>
      Promise.reject(new Error('no end')),
    );
    await Promise.race([work, late]).catch((error) => recordUnexpected(this.runState, what, error));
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

  private async open(name: DoorName, identity: Identity): Promise<Door> {
    const door = await DOORS[name](this.testbed, identity);
    this.doors.push(door);
    return door;
  }

  private async addActor(profile: Params<'putAgent'>, signs: boolean): Promise<Door[]> {
    const identity = await this.register(profile, signs);
    return Promise.all(TWO_WAY.map((name) => this.open(name, identity)));
  }

  private async addRecipient(name: (typeof TWO_WAY)[number]): Promise<string> {
    const identity = await this.register({ id: `${name}-reader` }, false);
    if (name === 'sdk') {
      const door = await sdkDoor(this.testbed, identity);
      this.doors.push(door);
      door.sdk.onMessage((message) => void noteMail(this.runState.history, identity.id, message));
    } else {
      this.listen(await this.open(name, identity));
    }
    return identity.id;
  }

  private listen(door: Door): void {
    void poll(door, this.runState, this.random.fork(`${door.agent}'s inbox`));
  }

  private async witness(): Promise<void> {
    const { runState } = this;
    while (runState.busy) {
      await this.admin.call('getCheckpoint', {}).then(
        ({ checkpoint }) => runState.history.audit.checkpoints.push(checkpoint),
        (error) => recordUnexpected(runState, 'The witness', error),
      );
      await sleep(WITNESS_MS);
    }
  }

  private async readTasks(): Promise<void> {
    const unread = [...this.runState.history.tasks];
    const read = async (team: Team): Promise<void> => {
      for (let taskHistory; (taskHistory = unread.pop());)
        await team
          .readBack(taskHistory)
          .catch((error) => recordUnexpected(this.runState, 'Reading a task back', error));
    };
    await Promise.all([...this.teams, ...this.teams].map(read));
  }

  private async exportLog(): Promise<void> {
    let text = '';
    for (let after: string | null | undefined; after !== null;) {
      const page = await this.admin.call('exportAudit', { after });
      text += page.text;
      after = page.next;
    }
    this.runState.history.audit.lines = text.trimEnd().split('\n');
  }
}
