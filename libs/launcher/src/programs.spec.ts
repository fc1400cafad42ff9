import { execFileSync } from 'node:child_process';
import { hash } from 'node:crypto';
import { once } from 'node:events';
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { obtainPrograms } from './programs';
import { parseOsRelease, type System } from './system';

const MAC: System = { platform: 'darwin', arch: 'arm64', distributions: [] };
const UBUNTU: System = {
  ...MAC,
  platform: 'linux',
  ...parseOsRelease('ID=ubuntu\nID_LIKE=debian\nVERSION_CODENAME=noble\n'),
};

/** Stands in for the makers' download sites. */
const archives = new Map<string, Buffer>();
const site = createServer(({ url }, response) =>
  response.writeHead(archives.has(url!) ? 200 : 404).end(archives.get(url!)),
);
beforeAll(() => once(site.listen(0, '127.0.0.1'), 'listening'));
afterAll(() => site.close().closeAllConnections());

let dir: string;
let cache: string;

beforeEach(() => {
  archives.clear();
  dir = mkdtempSync(join(tmpdir(), 'remit-programs-'));
  cache = join(dir, 'cache/remit', process.arch);
});
afterEach(() => rmSync(dir, { recursive: true }));

function script(path: string, text: string) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, `#!/bin/sh\n${text}\n`, { mode: 0o755 });
}

const onPath = (name: string, text: string) => script(join(dir, 'bin', name), text);
const release = (name: string) => ({
  url: `http://127.0.0.1:${(site.address() as any).port}/${name}`,
  sha256: hash('sha256', archives.get(`/${name}`) ?? ''),
});
const obtain = (system = MAC, nats = release('nats')) =>
  obtainPrograms({
    env: { PATH: join(dir, 'bin'), XDG_CACHE_HOME: join(dir, 'cache') },
    system,
    releases: { nats: { 'darwin-arm64': nats, 'linux-arm64': nats }, redis: release('redis') },
  });

function publish(name: string, file: string, text: string) {
  script(join(dir, name, file), text);
  archives.set(`/${name}`, execFileSync('tar', ['-cz', name], { cwd: dir }));
  onPath('tar', 'PATH=/bin:/usr/bin exec tar "$@"');
}

/** Stands in for the package manager, whose fourth argument is the prefix and whose last is the package. */
const installs = (version: string) =>
  onPath(
    'micromamba',
    `PATH=/bin:/usr/bin; for name; do :; done
     mkdir -p "$4/bin" && printf '#!/bin/sh\\necho ${version}\\n' > "$4/bin/$name" && chmod +x "$4/bin/$name"`,
  );

it('takes servers from PATH when they are new enough, Valkey too', async () => {
  onPath('nats-server', 'echo "nats-server: v2.10.23"');
  onPath('valkey-server', 'echo "Valkey server v=8.1.1 sha=00000000:0"');
  expect(await obtain()).toEqual({ nats: { file: 'nats-server' }, redis: { file: 'valkey-server' } });
});

it('passes over an old server on PATH for the one in the cache', async () => {
  onPath('nats-server', 'echo "nats-server: v2.9.25"');
  onPath('redis-server', 'echo "Redis server v=7.0.15"');
  script(join(cache, 'nats-server/bin/nats-server'), 'echo "nats-server: v2.15.1"');
  expect((await obtain()).nats.file).toBe(join(cache, 'nats-server/bin/nats-server'));
});

it('fills the cache when several ask at the same time, over a broken copy', async () => {
  installs('9.0.0');
  script(join(cache, 'broken/bin/nats-server'), 'exit 1');
  symlinkSync('broken', join(cache, 'nats-server'));
  const found = await Promise.all([obtain(), obtain(), obtain()]);
  expect(found.map(({ nats }) => nats.file)).toEqual(
    Array(3).fill(join(cache, 'nats-server/bin/nats-server')),
  );
  expect(execFileSync(found[0].nats.file, { encoding: 'utf8' })).toBe('9.0.0\n');
});

it('names the old version on PATH and the command that installs a new one, when fetching fails', async () => {
  onPath('nats-server', 'echo "nats-server: v2.9.25"');
  onPath('redis-server', 'echo "Redis server v=7.0.15"');
  installs('2.10.22');
  await expect(obtain()).rejects.toThrow(
    /needs nats-server 2\.10\.23 or later\. PATH has 2\.9\.25.*brew install nats-server[^]*404[^]*too old/,
  );
  expect(readdirSync(cache)).toEqual([]);
});

it("fetches NATS's build and builds Redis on a Mac", async () => {
  publish('nats', 'nats-server', 'echo v2.15.1');
  publish('redis', 'src/built', 'echo v=7.2.16');
  onPath('cc', '');
  onPath('make', '[ "$1" = --version ] || /bin/cp src/built src/redis-server');
  const { nats, redis } = await obtain();
  expect([nats, redis].map(({ file }) => `${execFileSync(file)}`)).toEqual(['v2.15.1\n', 'v=7.2.16\n']);
});

it('says what a Mac with no compiler lacks, and nothing of tools that it would never have', async () => {
  onPath('nats-server', 'echo v2.15.1');
  await expect(obtain()).rejects.toThrow(
    /^[^\n]*brew install redis`, then start again\.\n {2}building it takes make and a C compiler$/,
  );
});

it('installs no download whose hash differs', async () => {
  onPath('redis-server', 'echo v=7.0.15');
  publish('nats', 'nats-server', 'echo v2.15.1');
  await expect(obtain(MAC, { ...release('nats'), sha256: '0'.repeat(64) })).rejects.toThrow(
    'expected SHA-256',
  );
  expect(existsSync(join(cache, 'nats-server'))).toBe(false);
});

it("asks Ubuntu's archive only for its own Redis, and NATS's makers for NATS", async () => {
  publish('nats', 'nats-server', 'echo v2.15.1');
  script(join(dir, 'deb/usr/bin/redis-check-rdb'), 'echo v=7.0.15');
  mkdirSync(join(dir, 'deb/usr/lib/aarch64-linux-gnu'), { recursive: true });
  onPath('dpkg-deb', `/bin/cp -R ${dir}/deb/usr "$3"`);
  onPath(
    'apt-get',
    `case "$*" in indextargets*) echo http://mirror/;; *download*) /bin/cat sources.list >> ${dir}/asked; : > redis.deb;; esac`,
  );
  await obtain(UBUNTU);
  expect(readFileSync(join(dir, 'asked'), 'utf8')).toBe('deb http://mirror/ noble main universe\n');
});

it('points Windows to WSL', () =>
  expect(obtain({ ...MAC, platform: 'win32' })).rejects.toThrow('wsl --install'));
