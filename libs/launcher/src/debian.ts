import { mkdir, readdir, rm, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { run } from './run';

/** Puts a program in `prefix`, as `bin/NAME` with its libraries in `lib/`. */
export type Installer = (prefix: string, env: NodeJS.ProcessEnv) => Promise<void>;

/** Debian 12's own NATS is too old. These suites' builds run on it, and the first has the newer one. */
const NATS_SUITES = ['forky', 'trixie'];
const REDIS_PACKAGES = ['redis-tools', 'libjemalloc2', 'liblzf1', 'libatomic1'];

/** The archive that this machine's apt takes its base system from. */
async function findArchive(suite: string, env: NodeJS.ProcessEnv): Promise<string> {
  const filters = ['Created-By: Packages', `Release: ${suite}`, 'Component: main'];
  const query = ['indextargets', '--no-release-info', '--format', '$(REPO_URI)', ...filters];
  const urls = await run('apt-get', query, { env });
  const [url] = urls.split('\n');
  if (!url) throw new Error(`apt has no source for ${suite}`);
  return url;
}

/** Unpacks packages with an apt state of its own, so it needs no root. apt still checks their signatures. */
async function unpack(
  source: string,
  packages: string[],
  into: string,
  env: NodeJS.ProcessEnv,
): Promise<void> {
  const cwd = join(into, 'apt');
  await rm(cwd, { recursive: true, force: true });
  await mkdir(join(cwd, 'lists/partial'), { recursive: true });
  await writeFile(join(cwd, 'sources.list'), `deb ${source}\n`);
  await writeFile(
    join(cwd, 'apt.conf'),
    `Dir::State::Lists "${cwd}/lists";
     Dir::State::Status "/dev/null";
     Dir::Cache "${cwd}";
     Dir::Etc::SourceList "${cwd}/sources.list";
     Dir::Etc::SourceParts "/dev/null";
     Acquire::Languages "none";
     #clear APT::Update;
     #clear Acquire::IndexTargets::deb::DEP-11;\n`,
  );
  await run('apt-get', ['-c', 'apt.conf', 'update', '--error-on=any'], { cwd, env });
  await run('apt-get', ['-c', 'apt.conf', 'download', ...packages], { cwd, env });
  for (const file of await readdir(cwd)) {
    if (file.endsWith('.deb')) await run('dpkg-deb', ['-x', file, into], { cwd, env });
  }
  await rm(cwd, { recursive: true });
}

async function link(prefix: string, name: string, target: string): Promise<void> {
  await mkdir(join(prefix, 'bin'), { recursive: true });
  await symlink(join('..', target), join(prefix, 'bin', name));
}

export const natsFromDebian = (ownSuite: string): Installer[] =>
  NATS_SUITES.map((suite) => async (prefix, env) => {
    const url = await findArchive(ownSuite, env);
    await unpack(`${url} ${suite} main`, ['nats-server'], prefix, env);
    await link(prefix, 'nats-server', 'usr/sbin/nats-server');
  });

/** From Debian's archive or Ubuntu's. */
export const redisFromApt =
  (suite: string): Installer =>
  async (prefix, env) => {
    const url = await findArchive(suite, env);
    // Ubuntu keeps Redis in `universe`, which apt skips with a warning where there is none.
    await unpack(`${url} ${suite} main universe`, REDIS_PACKAGES, prefix, env);
    // One program is the server and its checking tools, by the name that it is called with.
    await link(prefix, 'redis-server', 'usr/bin/redis-check-rdb');
    const [architecture = ''] = (await readdir(join(prefix, 'usr/lib'))).filter((name) =>
      name.includes('-linux-'),
    );
    await symlink(join('usr/lib', architecture), join(prefix, 'lib'));
  };
