// Brings a checkout up to date before it is started, tested or packed. It may run with nothing installed.
import { spawnSync } from 'node:child_process';
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { isDeepStrictEqual } from 'node:util';

const BUILD_INPUTS = [
  'apps',
  'libs',
  'examples',
  'bench',
  'test/faults',
  'scripts',
  'nest-cli.json',
  'package.json',
  'package-lock.json',
  'tsconfig.json',
  'tsconfig.base.json',
];
const BUILD_STAMP = 'dist/inputs.json';

const readJson = (file) => (existsSync(file) ? JSON.parse(readFileSync(file, 'utf8')) : undefined);

function npm(doing, ...args) {
  console.error(`${doing}…`);
  // An outer `npm install --global` or `npm pack --dry-run` hands its flags down, and they are not meant for us.
  const own = ['--global=false', '--location=project', '--dry-run=false', `--prefix=${process.cwd()}`];
  const { status } = spawnSync('npm', [...own, ...args], { stdio: ['ignore', 2, 2] });
  if (status !== 0) process.exit(status ?? 1);
}

/** npm keeps a lock file of its own in node_modules, of what it really put there. */
function isInstalled() {
  const installed = readJson('node_modules/.package-lock.json')?.packages ?? {};
  return Object.entries(readJson('package-lock.json').packages).every(
    ([path, { version, optional }]) =>
      path === '' || (installed[path] ? installed[path].version === version && existsSync(path) : optional),
  );
}

/** Each file under `path`, with what changes when it does. */
function fingerprints(path) {
  const stat = statSync(path, { throwIfNoEntry: false });
  if (!stat || /(^|\/)(node_modules|\.[^/]+)$|\.spec\.ts$/.test(path)) return [];
  if (stat.isFile()) return [[path, `${stat.size} ${stat.mtimeMs}`]];
  return readdirSync(path).flatMap((name) => fingerprints(join(path, name)));
}

/**
 * To prepare a git package, npm runs `npm install` in a temporary clone. That inherits `--global`, and so
 * replaces the folder being installed with a link to the clone, which is about to be deleted. This puts a
 * folder back. Nothing was in it yet, thanks to `bundleDependencies` in package.json: npm unpacks a package
 * that bundles anything before its other dependencies, rather than alongside them.
 */
function undoGlobalLink() {
  const { _PACOTE_NO_PREPARE_: inClone, npm_config_global_prefix: prefix } = process.env;
  if (!inClone || !prefix) return;
  const target = join(prefix, 'lib/node_modules', readJson('package.json').name);
  if (!existsSync(target) || realpathSync(target) !== process.cwd()) return;
  rmSync(target);
  mkdirSync(target);
}

// The steps below and the scripts in package.json need a POSIX shell.
if (process.platform === 'win32') {
  console.error('Remit runs on Linux and macOS. On Windows, run `wsl --install` and start it inside WSL.');
  process.exit(1);
}

process.chdir(fileURLToPath(new URL('..', import.meta.url)));

undoGlobalLink();

if (!isInstalled()) {
  npm(
    'Installing packages',
    'ci',
    '--include=dev',
    '--ignore-scripts',
    '--no-audit',
    '--no-fund',
    '--loglevel=error',
  );
}

// The SDK's package compiles only its own sources.
if (process.argv.includes('--no-build')) process.exit();

const inputs = Object.fromEntries(BUILD_INPUTS.flatMap(fingerprints));
const built = readJson(BUILD_STAMP);
if (!isDeepStrictEqual(inputs, built)) {
  // The compiler never removes what it made of a source that has since gone.
  const hasLeftovers = !built || Object.keys(built).some((file) => !(file in inputs));
  rmSync(hasLeftovers ? 'dist' : BUILD_STAMP, { recursive: true, force: true });
  npm('Building', 'run', '--silent', 'build');
  writeFileSync(BUILD_STAMP, JSON.stringify(inputs));
}

// Fetched here, so that a slow download does not count against a test's time limit.
if (process.argv.includes('--servers')) {
  const { obtainPrograms } = await import('#launcher/programs');
  await obtainPrograms({ onDownload: (name) => console.error(`Fetching ${name}…`) }).catch((error) => {
    console.error(error.message);
    process.exit(1);
  });
}
