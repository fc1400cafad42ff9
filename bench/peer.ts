import { spawnSync } from 'node:child_process';
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { freePort, obtainPrograms, SEMI_SPACE_FLAG } from '#launcher';
import { IN_FLIGHT, type Subject } from './timing';
import { Replies, type RoundTrip, work } from './workload';

const FOLDER = join(dirname(require.resolve('remit-bus/package.json')), 'bench', 'peers');

export type PeerName = 'a2a-sqlite' | 'jetstream' | 'bullmq';

function install(): void {
  if (existsSync(join(FOLDER, 'node_modules', '.package-lock.json'))) return;
  console.error('Installing the peers, which may compile SQLite…');
  const { status } = spawnSync('npm', ['ci', '--no-audit', '--no-fund'], {
    cwd: FOLDER,
    stdio: ['ignore', 2, 2],
  });
  if (status !== 0) throw new Error('The peers could not be installed.');
}

interface Workers {
  work?: (task: string) => unknown;
  /** For BullMQ: how many workers share how many slots. */
  workerCount?: number;
  inFlight?: number;
}

/** Its servers and their data end with this process. */
export async function startPeer(name: PeerName, workers: Workers = {}): Promise<Subject> {
  install();
  const dir = mkdtempSync(join(tmpdir(), 'remit-peer-'));
  const { peers } = (await import(pathToFileURL(join(FOLDER, 'index.mjs')).href)) as {
    peers: Record<PeerName, (setting: object) => Promise<RoundTrip>>;
  };
  const setting = {
    dir,
    port: await freePort(),
    programs: await obtainPrograms(),
    inFlight: IN_FLIGHT,
    nodeFlags: [SEMI_SPACE_FLAG],
  };
  const roundTrip = await peers[name]({ ...setting, work, replies: new Replies(), ...workers });
  process.on('exit', () => rmSync(dir, { recursive: true, force: true, maxRetries: 5 }));
  return { roundTrip };
}
