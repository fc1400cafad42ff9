import { cpSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Child, CLI, neutralEnv } from '#launcher';
import { ROOT, scratch, tool } from './chart';

/** Remit as it reaches people who have no checkout. Each case installs from the registry. */

const MINUTES = 60_000;
const NATIVE_MODULES = ['bufferutil', 'fs-native-extensions', 'snappy', 'sodium-native'];
const dir = scratch();
const env = Object.fromEntries(
  Object.entries(neutralEnv()).filter(
    ([name]) => !/^npm_(package|lifecycle|config_(local_)?prefix)/.test(name),
  ),
);
afterAll(() => rmSync(dir, { recursive: true }));

const PROGRAM = `
import { connect } from 'remit-bus';
const agent = await connect();
// @ts-expect-error -- so the types are not \`any\`
export const wrong = () => agent.send({ type: 'no such type' });
await agent.send({ type: 'message', to: 'admin', body: 'hello' });
await agent.close();
`;

function folder(name: string) {
  mkdirSync(join(dir, name));
  return join(dir, name);
}

const npm = (cwd: string, ...args: string[]) =>
  tool('npm', [...args, '--no-audit', '--no-fund', '--prefer-offline'], { cwd, env });

/** Some fall back to JavaScript without a word, so a bus that runs does not show that they are there. */
function expectNativeModules(cwd: string) {
  for (const name of NATIVE_MODULES) {
    const loaded = tool('node', ['-p', `require('${name}'), Object.keys(require.cache).join('\\n')`], {
      cwd,
      env,
    });
    expect(loaded).toMatch(new RegExp(`${name}.*\\.node$`, 'm'));
  }
}

/** Runs `remit up` there, and then `use` with the admin's credentials in its environment. */
async function whileUp(remit: string, cwd: string, use: (env: object) => void = () => undefined) {
  const credentials = join(cwd, '.remit/admin.json');
  const args = ['up', '--port', '0', '--nats-port', '0'];
  const probe = async () => readFileSync(credentials);
  const up = new Child({
    name: 'remit up',
    file: remit,
    args,
    cwd,
    env,
    logFile: join(cwd, 'up.log'),
    probe,
  });
  try {
    await up.start();
    const page = await fetch(JSON.parse(readFileSync(credentials, 'utf8')).url);
    const [, script] = /<script[^>]* src="([^"]+)"/.exec(await page.text())!;
    expect((await fetch(new URL(script!, page.url))).headers.get('content-type')).toContain('javascript');
    use({ ...env, REMIT_CREDS: credentials });
  } finally {
    await up.stop();
  }
}

async function expectWorkingDependency(name: string, source: string) {
  const cwd = folder(name);
  writeFileSync(join(cwd, 'package.json'), '{}');
  writeFileSync(join(cwd, 'agent.mts'), PROGRAM);
  npm(cwd, 'install', source, '@types/node@20');
  const flags = '--strict --module node20 --target es2023 --types node agent.mts';
  tool(join(ROOT, 'node_modules/.bin/tsc'), flags.split(' '), { cwd });
  const remit = join(cwd, 'node_modules/.bin/remit');
  await whileUp(remit, cwd, (env) => {
    tool('node', ['agent.mjs'], { cwd, env });
    expect(tool(remit, ['receive', '--wait', '10'], { cwd, env })).toContain('hello');
  });
}

async function expectWorkingCommand(name: string, source: string) {
  const prefix = folder(name);
  npm(dir, 'install', '--global', '--prefix', prefix, source);
  expectNativeModules(join(prefix, 'lib/node_modules/remit-bus'));
  await whileUp(join(prefix, 'bin/remit'), folder(`${name}-home`));
}

const GIT_URL = `git+${pathToFileURL(ROOT)}`;

it(
  'works from npm pack, with no tests in it',
  async () => {
    const [{ filename, files }] = JSON.parse(npm(ROOT, 'pack', '--json', '--pack-destination', dir));
    expect(files.filter(({ path }: any) => /\.spec\.|\/testing\/|^dist\/(test|bench)\//.test(path))).toEqual(
      [],
    );
    await expectWorkingDependency('packed', join(dir, filename));
    await expectWorkingCommand('packed-global', join(dir, filename));
  },
  10 * MINUTES,
);

it(
  'gives the SDK by itself from a fresh clone, in at most 15 packages',
  async () => {
    const [clone, cwd] = [folder('clone'), folder('sdk')];
    tool('git', ['clone', '--quiet', ROOT, clone]);
    const [{ filename }] = JSON.parse(npm(clone, 'pack', './libs/sdk', '--json', '--pack-destination', dir));
    writeFileSync(join(cwd, 'package.json'), '{}');
    npm(cwd, 'install', join(dir, filename));
    expect(npm(cwd, 'ls', '--all', '--parseable').trim().split('\n').slice(1).length).toBeLessThanOrEqual(15);

    const program = PROGRAM.replace('remit-bus', 'remit-sdk');
    writeFileSync(join(cwd, 'agent.mts'), program);
    writeFileSync(
      join(cwd, 'agent.cts'),
      `import { connect } from 'remit-sdk'; void connect().then((agent) => agent.close());`,
    );
    const flags = '--strict --module node20 --target es2023 --types node agent.mts agent.cts';
    tool(join(ROOT, 'node_modules/.bin/tsc'), flags.split(' '), { cwd });
    await whileUp(CLI, cwd, (env) => {
      for (const file of ['agent.mjs', 'agent.cjs']) tool('node', [file], { cwd, env });
      expect(tool(CLI, ['receive', '--wait', '10'], { cwd, env })).toContain('hello');
    });
  },
  10 * MINUTES,
);

it('works as a dependency from a git URL', () => expectWorkingDependency('git', GIT_URL), 10 * MINUTES);

it(
  'works as a global command from a git URL',
  () => expectWorkingCommand('git-global', GIT_URL),
  10 * MINUTES,
);

it(
  "works as the Dockerfile's build stage leaves it",
  async () => {
    const context = folder('context');
    for (const [, path] of readFileSync(join(ROOT, '.dockerignore'), 'utf8').matchAll(/^!(.+)$/gm))
      cpSync(join(ROOT, path!), join(context, path!), { recursive: true });
    const staged = join(dir, 'staged');
    const [buildStage] = readFileSync(join(ROOT, 'Dockerfile'), 'utf8')
      .split(/^FROM .*$/m)
      .slice(1);
    for (const [, command] of buildStage!.matchAll(/^RUN (.+)$/gm))
      tool('sh', ['-c', command!.replace('/opt/remit', staged)], { cwd: context, env });
    rmSync(context, { recursive: true });
    expect(existsSync(join(staged, 'node_modules/jest'))).toBe(false);
    expectNativeModules(staged);
    await whileUp(join(staged, 'dist/apps/cli/src/main.js'), folder('container'));
  },
  10 * MINUTES,
);
