import { hash } from 'node:crypto';
import { copyFile, mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { availableParallelism, tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import type { Installer } from './debian';
import { run } from './run';

/** A `.tar.gz` with one folder in it, as its makers publish it. */
export interface Release {
  url: string;
  sha256: string;
}

export interface Releases {
  /** By Node's platform and architecture. */
  nats: Record<string, Release>;
  /** Its source, since Redis's makers publish no portable build. */
  redis: Release;
}

const DOWNLOAD_MS = 5 * 60_000;

const natsRelease = (target: string, sha256: string): Release => ({
  url: `https://github.com/nats-io/nats-server/releases/download/v2.15.1/nats-server-v2.15.1-${target}.tar.gz`,
  sha256,
});

export const RELEASES: Releases = {
  nats: {
    'darwin-x64': natsRelease(
      'darwin-amd64',
      '3cba5976a4fbd022669d3401cab4147faeb2b4c079712c882edb9ae4e52feb06',
    ),
    'darwin-arm64': natsRelease(
      'darwin-arm64',
      'ed0fe39222ec2e317c4d0e1a9cdc16c63ec523d94f9355d24a902a4db2655ffd',
    ),
    'linux-x64': natsRelease(
      'linux-amd64',
      'bf5edc7b1ce98e885c368cb43a886eb148dc5d0551d99f3cf6141fb5e1954c70',
    ),
    'linux-arm64': natsRelease(
      'linux-arm64',
      'e2fbab4cad7d3c76e3052eb959570393c9d73ba756b70bf8e9eea61e9ae6d49c',
    ),
  },
  redis: {
    url: 'https://download.redis.io/releases/redis-7.2.16.tar.gz',
    sha256: '960a8ec15e34ff40e57ff16837b26b33bd81f2da6d24497bb63de532a323a18e',
  },
};

async function download({ url, sha256 }: Release): Promise<Buffer> {
  const response = await fetch(url, { signal: AbortSignal.timeout(DOWNLOAD_MS) }).catch((error: Error) => {
    throw new Error(`${url} cannot be reached (${((error.cause ?? error) as Error).message})`);
  });
  if (!response.ok) throw new Error(`${url} answers ${response.status}`);
  const bytes = Buffer.from(await response.arrayBuffer());
  if (hash('sha256', bytes) !== sha256) throw new Error(`${url} does not have the expected SHA-256`);
  return bytes;
}

/** Unpacks a release, lets `prepare` build it, and installs the file at `program` within it. */
function fromRelease(release: Release, program: string, prepare?: Installer): Installer {
  return async (prefix, env) => {
    const archive = await download(release);
    // Not in the cache, whose path may have a space, which make cannot handle.
    const cwd = await mkdtemp(join(tmpdir(), 'remit-release-'));
    try {
      await writeFile(join(cwd, 'release.tar.gz'), archive);
      await run('tar', ['-xzf', 'release.tar.gz', '--strip-components=1'], { cwd, env });
      await prepare?.(cwd, env);
      await mkdir(join(prefix, 'bin'), { recursive: true });
      await copyFile(join(cwd, program), join(prefix, 'bin', basename(program)));
    } finally {
      await rm(cwd, { recursive: true, force: true });
    }
  };
}

export const natsFromRelease = (release: Release): Installer => fromRelease(release, 'nats-server');

export const redisFromSource =
  (release: Release): Installer =>
  async (prefix, env) => {
    await Promise.all(['make', 'cc'].map((tool) => run(tool, ['--version'], { env }))).catch(() => {
      throw new Error('building it takes make and a C compiler');
    });
    const flags = [`-j${availableParallelism()}`, 'MALLOC=libc', 'redis-server'];
    const build: Installer = async (cwd) => void (await run('make', flags, { cwd, env }));
    await fromRelease(release, 'src/redis-server', build)(prefix, env);
  };
