import { randomUUID } from 'node:crypto';
import { mkdir, rename, rm, symlink } from 'node:fs/promises';
import { homedir } from 'node:os';
import { basename, join } from 'node:path';
import { type Installer, natsFromDebian, redisFromApt } from './debian';
import { LaunchError } from './errors';
import { natsFromRelease, redisFromSource, RELEASES, type Releases } from './releases';
import { run } from './run';
import { type System, thisSystem } from './system';

export interface Program {
  file: string;
  /** What it needs beyond the caller's environment. */
  env?: NodeJS.ProcessEnv;
}

export interface Programs {
  nats: Program;
  redis: Program;
}

export interface Search {
  /** Gives PATH and the cache's place. Default: this process's. */
  env?: NodeJS.ProcessEnv;
  onDownload?: (name: string) => void;
  /** Default: this machine. */
  system?: System;
  /** Default: the makers' own downloads. */
  releases?: Releases;
}

interface Requirement {
  name: string;
  alternatives: string[];
  minimum: string;
  installers: Installer[];
  /** What the user can do if they all fail. */
  advice: string;
}

const fromCondaForge =
  (name: string): Installer =>
  async (prefix, env) => {
    const channel = ['--override-channels', '-c', 'conda-forge'];
    await run('micromamba', ['create', '-y', '-p', prefix, ...channel, name], { env });
  };

const ON_WINDOWS = 'Remit runs on Linux and macOS. On Windows, run `wsl --install` and start it inside WSL.';

/** The system's own builds come first. Ubuntu's archive has no NATS that is new enough. */
function requirementsOf(
  { platform, arch, distributions, suite }: System,
  releases: Releases,
): Record<keyof Programs, Requirement> {
  const aptSuite = distributions.includes('debian') || distributions.includes('ubuntu') ? suite : undefined;
  const natsRelease = releases.nats[`${platform}-${arch}`];
  const advice = (formula: string, elsewhere: string): string =>
    platform === 'darwin' ? `Run \`brew install ${formula}\`` : elsewhere;
  return {
    nats: {
      name: 'nats-server',
      alternatives: [],
      minimum: '2.10.23',
      installers: [
        ...(aptSuite && !distributions.includes('ubuntu') ? natsFromDebian(aptSuite) : []),
        ...(natsRelease ? [natsFromRelease(natsRelease)] : []),
        fromCondaForge('nats-server'),
      ],
      advice: advice('nats-server', 'Put one from https://nats.io/download on PATH'),
    },
    redis: {
      name: 'redis-server',
      alternatives: ['valkey-server'],
      minimum: '7.0.0',
      installers: [
        ...(aptSuite ? [redisFromApt(aptSuite)] : []),
        fromCondaForge('redis-server'),
        redisFromSource(releases.redis),
      ],
      advice: advice('redis', 'Install Redis or Valkey with your package manager'),
    },
  };
}

const inPrefix = (prefix: string, name: string): Program => ({
  file: join(prefix, 'bin', name),
  env: { LD_LIBRARY_PATH: join(prefix, 'lib') },
});

/** Undefined if it does not run. */
async function versionOf(program: Program, env: NodeJS.ProcessEnv): Promise<string | undefined> {
  const output = await run(program.file, ['--version'], { env: { ...env, ...program.env } }).catch(() => '');
  return /\d+\.\d+\.\d+/.exec(output)?.[0];
}

const isAtLeast = (version: string | undefined, minimum: string): boolean =>
  version !== undefined && version.localeCompare(minimum, 'en', { numeric: true }) >= 0;

/** Each attempt has a folder of its own, and one rename links it in, so any number may run at once. */
async function install(
  build: (prefix: string) => Promise<void>,
  link: string,
  works: (prefix: string) => Promise<boolean>,
): Promise<void> {
  const prefix = `${link}-${randomUUID()}`;
  let linked = false;
  try {
    await build(prefix);
    if (!(await works(prefix))) throw new Error('what it installed is too old or does not run here');
    if (await works(link)) return;
    await symlink(basename(prefix), `${prefix}.link`);
    await rename(`${prefix}.link`, link);
    linked = true;
  } finally {
    if (!linked) await rm(prefix, { recursive: true, force: true });
  }
}

async function obtain(requirement: Requirement, { env = process.env, onDownload }: Search): Promise<Program> {
  const { name, alternatives, minimum, installers, advice } = requirement;
  const cache = join(env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'remit', process.arch);
  const prefix = join(cache, name);
  const cached = inPrefix(prefix, name);
  for (const program of [...[name, ...alternatives].map((file) => ({ file })), cached]) {
    if (isAtLeast(await versionOf(program, env), minimum)) return program;
  }

  onDownload?.(name);
  const works = async (where: string): Promise<boolean> =>
    isAtLeast(await versionOf(inPrefix(where, name), env), minimum);
  const failures = new Set<string>();
  for (const installer of installers) {
    try {
      await mkdir(cache, { recursive: true });
      await install((where) => installer(where, env), prefix, works);
      return cached;
    } catch (error) {
      const { code, syscall, message } = error as NodeJS.ErrnoException;
      // A package manager that this machine lacks is nothing for the user to fix.
      if (code !== 'ENOENT' || !syscall?.startsWith('spawn'))
        failures.add(`\n  ${message.trim().split('\n').at(-1)}`);
    }
  }
  const onPath = await versionOf({ file: name }, env);
  throw new LaunchError(
    `Remit needs ${name} ${minimum} or later. PATH has ${onPath ?? 'none'}, and fetching one failed. ${advice}, then start again.${[...failures].join('')}`,
  );
}

/** Finds NATS and Redis on PATH or in the user's cache, and otherwise fetches them into that cache. */
export async function obtainPrograms(search: Search = {}): Promise<Programs> {
  const { system = thisSystem(), releases = RELEASES } = search;
  if (system.platform === 'win32') throw new LaunchError(ON_WINDOWS);
  const required = requirementsOf(system, releases);
  const [nats, redis] = await Promise.all([obtain(required.nats, search), obtain(required.redis, search)]);
  return { nats, redis };
}
