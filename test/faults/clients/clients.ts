import { generateKeyPair, generateToken, hashToken, type Params } from '#protocol';
import type { SeededRandom } from '../seeded-random';
import type { Testbed } from '../testbed';
import { SHELF } from './bookmarks';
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
import { mcpDoor, serveOverMcp } from './mcp';
import { MCP_WORKER, noteResponse, PARENTS, Planner, POOL } from './planner';
import { noteMail, poll } from './recipient';
import type { RunState } from './run-state';
import { Sender } from './sender';
import { SoloPair } from './solo-pair';
import { Team } from './team';
import { Uploader } from './uploader';
import { WorkerProcesses } from './worker-processes';

export const LEAKED_TO = 'bystander';
export const CHANNEL = 'news';
const DOORS = { sdk: sdkDoor, http: httpDoor, nats: natsDoor, dropbox: dropBoxDoor, mcp: mcpDoor };
const TWO_WAY = ['sdk', 'http', 'nats'] as const;
/** How many times more mail each of those gets than the channel, or the MCP reader, which takes ten at a time. */
const TWO_WAY_SHARE = 6;

type OpenDoor<Name extends DoorName> = Awaited<ReturnType<(typeof DOORS)[Name]>>;

/** Registers and connects all the clients of a run. Those that only receive begin at once. */
export class Clients {
  readonly senders: Sender[] = [];
  readonly teams: Team[] = [];
  readonly workers: WorkerProcesses;
  soloPair!: SoloPair;
  planner!: Planner;
  uploader!: Uploader;
  a2aCaller!: Identity;
  private readonly doors: Door[];

  constructor(
    private readonly testbed: Testbed,
    private readonly admin: Door,
    private readonly runState: RunState,
    private readonly random: SeededRandom,
  ) {
    this.doors = [admin];
    this.workers = new WorkerProcesses(testbed);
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
  }

  async close(): Promise<void> {
    await Promise.all(this.doors.map((door) => door.close()));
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
}
