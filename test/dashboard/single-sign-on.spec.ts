import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Browser, Page } from 'playwright-core';
import { type Bus, eventually, startBus } from '../support';
import { BROWSER_SET_UP_MS, launchBrowser } from '../support/browser';
import { button } from '../support/dashboard';

const CLIENT_SECRET = 'a secret: with+odd characters';

let provider: ChildProcess;
let issuer: string;
let bus: Bus;
let browser: Browser;

beforeAll(async () => {
  provider = fork(join(__dirname, '../support/oidc-provider.mjs'), {
    env: { CLIENT_SECRET, ID_TOKEN_SECONDS: '600' },
    stdio: 'ignore',
  });
  [issuer] = await once(provider, 'message');
  const REMIT_JWT_ISSUERS = JSON.stringify([{ issuer, audience: 'remit', client_id: 'remit-people' }]);
  [bus, browser] = await Promise.all([
    startBus({ env: { REMIT_JWT_ISSUERS, REMIT_OIDC_CLIENT_SECRET: CLIENT_SECRET } }),
    launchBrowser(),
  ]);
  await bus.register('on-call', { role: 'human', login: { issuer, subject: 'user-1' } });
}, BROWSER_SET_UP_MS);

afterAll(async () => {
  provider?.kill();
  await Promise.all([browser?.close(), bus?.stop()]);
});

async function newProfile() {
  const context = await browser.newContext();
  context.setDefaultTimeout(30_000);
  const open = async (url: string) => {
    const page = await context.newPage();
    await page.goto(url);
    return page;
  };
  return { context, open };
}

async function signInAtProvider(page: Page, name: string) {
  await page.getByLabel('Name').fill(name);
  await button(page, 'Continue').click();
}

const tokenIn = (page: Page) => page.evaluate<string>("JSON.parse(sessionStorage['remit.session']).token");

describe('the dashboard', () => {
  it('opens a shared link after signing in, and keeps one session for all tabs', async () => {
    const { context, open } = await newProfile();
    const link = `${bus.url}/audit?of=on-call`;
    const first = await open(link);
    await button(first, 'Sign in with single sign-on').click();
    await signInAtProvider(first, 'user-1');
    await button(first, 'Sign out').waitFor();
    expect(first.url()).toBe(link);

    const second = await open(`${bus.url}/agents`);
    await button(second, 'Sign out').waitFor();
    // Twice, since the provider ends a session whose refresh token both tabs have used.
    for (const minutes of [8, 16]) {
      const renewedAt = () =>
        first.evaluate<number>("JSON.parse(sessionStorage['remit.session']).renewal.at");
      const before = await renewedAt();
      await context.clock.setFixedTime(Date.now() + minutes * 60_000);
      await eventually(async () => (await renewedAt()) > before);
      await eventually(async () => (await tokenIn(second)) === (await tokenIn(first)));
    }

    await button(second, 'Sign out').click();
    await button(first, 'Sign in with single sign-on').waitFor();
    expect(await first.evaluate('localStorage.length + sessionStorage.length')).toBe(0);
  });

  it('tells a person with no identity what an admin needs to know', async () => {
    const page = await (await newProfile()).open(bus.url);
    await button(page, 'Sign in with single sign-on').click();
    await signInAtProvider(page, 'user-2');
    await page.getByText('No identity has the subject "user-2"').waitFor();
  });

  it('shares a pasted token between tabs too', async () => {
    const { open } = await newProfile();
    await button(await open(`${bus.url}/#token=${bus.asAdmin.token}`), 'Sign out').waitFor();
    await button(await open(`${bus.url}/flows`), 'Sign out').waitFor();
  });
});

it('remit login serves later commands, which renew it, until remit logout', async () => {
  const env = { XDG_CONFIG_HOME: join(bus.dir, 'config') };
  const login = bus.spawnCli(['login', '--url', bus.url, '--no-browser'], { env });
  const [url] = (await eventually(() => /^http\S+(?=\n)/m.exec(login.output.stderr) ?? false)) as string[];
  const callback = new URL(url!).searchParams.get('redirect_uri');
  expect((await fetch(`${callback}?code=another&state=wrong`)).status).toBe(404);
  await signInAtProvider(await (await newProfile()).open(url!), 'user-1');
  expect(await login.outcome).toMatchObject({ code: 0, stdout: expect.stringContaining('as on-call') });

  const file = join(env.XDG_CONFIG_HOME, 'remit/login.json');
  expect(statSync(file).mode & 0o777).toBe(0o600);
  const whoami = async () => (await bus.cli(['whoami', '--json'], { env })).stdout;
  for (let round = 0; round < 2; round++) {
    writeFileSync(
      file,
      JSON.stringify({ ...JSON.parse(readFileSync(file, 'utf8')), token: 'expired', renew_at: new Date(0) }),
    );
    for (const answer of await Promise.all([whoami(), whoami()])) expect(answer).toContain('"on-call"');
  }
  for (const other of [{ REMIT_URL: 'http://127.0.0.1:1' }, { REMIT_TASK_ID: 't' }])
    expect((await bus.cli(['whoami'], { env: { ...env, ...other } })).code).toBe(2);
  await bus.cli(['logout'], { env });
  expect((await bus.cli(['whoami'], { env })).stderr).toContain('No credentials');
});
