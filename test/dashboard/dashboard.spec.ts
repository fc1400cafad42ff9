import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Browser } from 'playwright-core';
import { generateKeyPair } from '#protocol';
import { type Bus, TestClient, eventually, NO_ACK_TIMEOUT, startBus } from '../support';
import { BROWSER_SET_UP_MS, launchBrowser } from '../support/browser';
import {
  button,
  call,
  card,
  deadLetter,
  delegate,
  escalate,
  polls,
  saved,
  submitForVerification,
  Tabs,
} from '../support/dashboard';

let bus: Bus, browser: Browser, tabs: Tabs;
let human: TestClient, lead: TestClient;

beforeAll(async () => {
  tabs = new Tabs((browser = await launchBrowser()));
  bus = await startBus({ env: { ...NO_ACK_TIMEOUT, REMIT_MAX_ATTEMPTS: '1' } });
  human = await bus.register('operator', { role: 'human' });
  lead = await bus.register('lead', { trust_level: 4 });
}, BROWSER_SET_UP_MS);
afterEach(async () => expect(await tabs.close()).toEqual([]));
afterAll(() => Promise.all([browser?.close(), bus?.stop()]));

const statusOf = async (id: string) => (await call(human, 'getTask', { id })).status;

async function askToRun(id: string, commands: string[]) {
  const worker = await bus.register(id);
  const contract_id = await delegate(human, worker, { id });
  return (await call(worker, 'requestApproval', { contract_id, commands, rationale: `Ready, says ${id}` }))
    .approval_id;
}

it('signs in from a link, and keeps the token out of the address and lasting storage', async () => {
  const page = await tabs.open(human);
  await page.getByText('Nothing to decide').waitFor();
  expect(page.url()).toBe(`${bus.url}/`);
  expect(await page.context().storageState()).toEqual({ cookies: [], origins: [] });

  await page.reload();
  await button(page, 'Sign out').click();
  expect(await page.evaluate('sessionStorage.length')).toBe(0);
  await page.getByLabel('Token').fill('remit_wrong');
  await page.keyboard.press('Enter');
  await page.getByRole('alert').getByText('The token is unknown').waitFor();
  await page.getByLabel('credentials file').setInputFiles(bus.credentialsFile(human));
  await page.getByRole('heading', { name: 'Needs you' }).waitFor();
});

it('shows escalations as they come, by urgency, and answers with an option or by keyboard', async () => {
  const low = await escalate(lead, { question: 'Which name?', urgency: 'low' });
  const page = await tabs.open(human);
  await page.getByLabel('Your answer').fill('Call it Juniper');
  const critical = await escalate(lead, {
    question: 'Roll back?',
    urgency: 'critical',
    options: ['Yes', 'No'],
  });
  await card(page, 'Roll back?').waitFor();
  const questions = () => page.locator('.question').allTextContents();
  // The field with the focus keeps its place until the focus leaves it.
  expect(await questions()).toEqual(['Which name?', 'Roll back?']);
  await page.getByRole('heading', { name: 'Needs you' }).click();
  await eventually(async () => expect(await questions()).toEqual(['Roll back?', 'Which name?']));
  await eventually(async () => expect(await page.title()).toBe('(2) Needs you · Remit'));

  await button(page, 'Yes').click();
  await page.getByText('operator answered: Yes').waitFor();
  expect(await page.locator('article:focus').count()).toBe(1);
  await page.getByLabel('Your answer').press('Control+Enter');
  await page.getByText('Nothing to decide').waitFor();
  expect(await call(human, 'getEscalation', { id: critical })).toMatchObject({
    answer: 'Yes',
    answered_by: 'operator',
  });
  expect(await call(human, 'getEscalation', { id: low })).toMatchObject({ answer: 'Call it Juniper' });
});

it('opens one question or approval from a link, with its earlier rejection', async () => {
  const id = await escalate(lead, { question: 'Ship it?', options: ['Ship', 'Hold'] });
  const question = (await tabs.open(human, `/?escalation=${id}`)).getByRole('dialog');
  await button(question, 'Hold').click();
  await question.getByText('operator answered: Hold').waitFor();

  const worker = await bus.register('persistent');
  const request = {
    contract_id: await delegate(human, worker, { id: 'push' }),
    commands: ['git push'],
    rationale: 'Ready',
  };
  const ask = async () => (await call(worker, 'requestApproval', request)).approval_id;
  await call(human, 'rejectApproval', { approval_id: await ask(), reason: 'not on main' });
  const approval = (await tabs.open(human, `/?approval=${await ask()}`)).getByRole('dialog');
  await approval.getByText('operator rejected these commands before: not on main').waitFor();
  await call(human, 'send', { type: 'task_cancel', task_id: 'push' });
});

it('approves one command set and rejects another, with a look-alike letter marked', async () => {
  const commands = ['git push origin fix', 'gh pr create --title "A  fix"'];
  const good = await askToRun('pusher', commands);
  const odd = await askToRun('mangler', ['git push origin m\u0430in']);
  const page = await tabs.open(human);
  await button(page, 'Approve 1 command').waitFor();
  expect(await card(page, 'pusher').locator('.command').allInnerTexts()).toEqual(commands);
  expect(await card(page, 'mangler').locator('mark').allTextContents()).toEqual(['\u0430']);

  await button(page, 'Approve 2 commands').click();
  await page.getByText('operator approved 2 commands').waitFor();
  await page.getByLabel('Reason for refusing').fill('Not plain');
  await button(page, 'Reject').click();
  await page.getByText('Nothing to decide').waitFor();
  expect(await call(human, 'getApproval', { approval_id: good })).toMatchObject({
    status: 'approved',
    approved_by: 'operator',
  });
  expect(await call(human, 'getApproval', { approval_id: odd })).toMatchObject({
    status: 'rejected',
    reason: 'Not plain',
  });

  await page.goto(`${bus.url}/?task=pusher`);
  await button(page, 'Revoke').click();
  await eventually(async () =>
    expect((await call(human, 'getApproval', { approval_id: good })).status).toBe('revoked'),
  );
});

it('signs for a human who has a key, which it asks for once and never sends', async () => {
  const signer = await bus.register('signer', { role: 'human' }, { signed: true });
  const approval_id = await askToRun('deployer', ['kubectl apply -f app.yaml']);
  const writer = await bus.register('writer');
  const guide = await delegate(human, writer, { id: 'guide', verifier: 'signer' });
  await submitForVerification(writer, guide, 'Written');
  const page = await tabs.open(signer);
  const sent: string[] = [];
  page.on('request', (request) => sent.push(JSON.stringify([request.headers(), request.postData()])));

  await button(page, 'Approve 1 command').click();
  await page.getByLabel('private key').fill(generateKeyPair().privateKey);
  await page.keyboard.press('Enter');
  await page.getByText('This is not the key of signer.').waitFor();
  await page.getByLabel('Credentials file').setInputFiles(bus.credentialsFile(signer));
  await page.getByText('signer approved 1 command').waitFor();
  expect(await call(human, 'getApproval', { approval_id })).toMatchObject({
    status: 'approved',
    approved_by: 'signer',
  });

  await page.getByLabel('What you checked and saw').waitFor();
  await submitForVerification(writer, guide, 'Swapped');
  await page.getByText('writer has handed in a new version.').waitFor();
  await button(card(page, 'Swapped'), 'Judge the new version').click();
  await page.getByLabel('What you checked and saw').fill('Read it through');
  await button(page, 'Pass').click();
  await eventually(async () =>
    expect((await call(human, 'getTask', { id: 'guide' })).assurance).toBe('verified'),
  );
  const stored = await page.evaluate('JSON.stringify([localStorage, sessionStorage])');
  expect(sent.join() + stored).not.toContain(signer.credentials.private_key);
});

it('starts a task, shows its tree with each phase, and cancels a branch and then the tree', async () => {
  const [dev, qa] = [await bus.register('dev', { trust_level: 3 }), await bus.register('qa')];
  const page = await tabs.open(human, '/delegations');
  await button(page, 'Start a task').click();
  const form = page.getByRole('dialog');
  await form.getByLabel(/^Agent/).fill('nobody');
  await form.getByLabel('What is to be done').fill('Ship 4.2');
  await button(form, 'Delegate').click();
  await form.getByRole('alert').getByText('nobody').waitFor();
  await form.getByLabel(/^Agent/).fill('lead');
  await button(form, 'Delegate').click();
  await form.waitFor({ state: 'detached' });

  const [root] = (await call(human, 'listTasks', { to: 'lead' })).tasks;
  expect(root).toMatchObject({ from: 'operator', description: 'Ship 4.2' });
  const contract_id = await delegate(lead, dev, { id: 'fix', parent_task_id: root.id });
  await delegate(dev, qa, { id: 'check', parent_task_id: 'fix' });
  await delegate(lead, qa, { id: 'notes', parent_task_id: root.id });
  await call(dev, 'fillContract', {
    contract_id,
    patch: { work_phase: 'investigating', evidence_report: { files_checked: ['a.ts', 'b.ts'] } },
  });
  await page.getByText('investigating, 2 files').waitFor();

  const cancel = async (id: string) => {
    await button(page, `Cancel ${id}`).click();
    await button(page, 'Cancel the branch').click();
    await button(page, `Cancel ${id}`).waitFor({ state: 'detached' });
    return Promise.all([root.id, 'fix', 'check', 'notes'].map(statusOf));
  };
  expect(await cancel('fix')).toEqual([
    expect.not.stringMatching('cancelled'),
    'cancelled',
    'cancelled',
    'pending',
  ]);
  expect(await cancel(root.id)).toEqual(Array(4).fill('cancelled'));
  await page.getByRole('region', { name: 'Recently closed' }).getByText('Ship 4.2').waitFor();
});

it('replays a dead letter', async () => {
  const flaky = await bus.register('flaky');
  const ref = await deadLetter(lead, flaky, 'Try again');
  const page = await tabs.open(human);
  await button(page, 'Replay').click();
  expect(await flaky.receive({ wait: 60 })).toMatchObject([{ body: 'Try again', delivery: { ref } }]);
});

it('filters the flow of messages, marks refusals, and holds still while paused', async () => {
  const chatty = await bus.register('chatty');
  await chatty.send({ type: 'message', to: 'lead', body: 'First' });
  await chatty.send({ type: 'message', to: 'missing', body: 'Lost' });
  const page = await tabs.open(human, '/flows');
  await page.getByRole('button', { name: 'chatty: 1 message, 1 refusal' }).press('Enter');
  const gists = () => page.locator('.gist').allTextContents();
  const before = [expect.stringContaining('UNKNOWN_RECIPIENT'), 'First'];
  await eventually(async () => expect(await gists()).toEqual(before));

  await button(page, 'Pause').press('Enter');
  // A read that began before the pause must not find what comes next.
  await (await page.waitForRequest('**/getPulse')).response();
  await chatty.send({ type: 'message', to: 'lead', body: 'Second' });
  await polls(page, 2);
  expect(await gists()).toEqual(before);
  // Another filter ends the pause, so coming back shows this agent's messages as they are now.
  await page.getByLabel('Agent', { exact: true }).fill('lead');
  await button(page, 'Pause').waitFor();
  await page.goBack();
  await page.getByRole('link', { name: 'Second' }).click();
  await page.getByRole('dialog').getByText('queued').waitFor();
});

it('lets an admin register, disable, edit, and issue a token and a key', async () => {
  const page = await tabs.open(bus.asAdmin, '/agents');
  await button(page, 'Register').click();
  await page.locator('dialog input:focus').waitFor();
  await page.keyboard.type('newcomer\n');
  await button(page, 'Download credentials').waitFor();
  // Escape does not drop the only copy of the key.
  for (let i = 0; i < 2; i++) await page.keyboard.press('Escape');
  await page.getByText('there is no other copy').waitFor();
  const newcomer = new TestClient(
    JSON.parse(readFileSync(await saved(page, 'Download credentials'), 'utf8')),
  );
  const hello = { type: 'message', to: 'newcomer', body: 'Hello' };
  expect((await newcomer.send(hello)).status).toBe(202);
  expect((await newcomer.receive({ wait: 60 }))[0].delivery.auth).toBe('signature');

  await page.keyboard.press('Escape');
  await page.getByRole('link', { name: 'newcomer' }).click();
  await button(page, 'Disable').click();
  await button(page, 'Enable').waitFor();
  expect((await newcomer.send(hello)).status).toBe(401);
  await button(page, 'Enable').click();
  await button(page, 'Disable').waitFor();
  await button(page, 'Rotate token').click();
  await button(page, 'Rotate').click();
  const token = await page.getByRole('textbox', { name: 'Token' }).inputValue();
  expect((await newcomer.send(hello)).status).toBe(401);
  expect((await new TestClient({ ...newcomer.credentials, token }).send(hello)).status).toBe(202);
  await button(page, 'Copy').click();
  await page.keyboard.press('Escape');

  await button(page, 'Edit').click();
  await page.getByLabel('Trust').selectOption('3');
  await page.getByLabel('Daily budget').fill('2000000');
  await button(page, 'Save').click();
  await page.getByText('“Daily budget” must be at most 1,000,000.').waitFor();
  await page.getByLabel('Daily budget').fill('12.5');
  await button(page, 'Save').click();
  await page.getByText('$12.50').waitFor();
  expect(await call(human, 'getAgent', { id: 'newcomer' })).toMatchObject({
    trust_level: 3,
    daily_usd: 12.5,
    contracts: true,
  });

  await button(page, 'Rotate token').click();
  await page.getByLabel('Issue a new signing key').check();
  await button(page, 'Rotate').click();
  const renewed = JSON.parse(readFileSync(await saved(page, 'Download credentials'), 'utf8'));
  expect(renewed.private_key).not.toBe(newcomer.credentials.private_key);
  expect((await new TestClient(renewed).send(hello)).status).toBe(202);
});

it('searches the audit log, and downloads a proof that verifies', async () => {
  await delegate(human, await bus.register('witness'), { id: 'on-record' });
  const page = await tabs.open(await bus.register('inspector', { role: 'auditor' }), '/audit', {
    timezoneId: 'Asia/Tokyo',
  });
  await page.getByLabel('Task id').fill('on-record');
  await page.getByLabel('Event').fill('task.opened');
  await eventually(async () =>
    expect(await page.locator('tbody strong').allTextContents()).toEqual(['task.opened']),
  );
  const key = await page.locator('.checkpoint code').last().innerText();
  expect(
    await bus.cli(['audit', 'verify', await saved(page, 'Proof of this task'), '--key', key]),
  ).toMatchObject({ code: 0 });

  await page.getByRole('link', { name: /^Record/ }).click();
  await page.getByRole('dialog').getByText('task.opened').waitFor();
  await page.goBack();

  // The record's own day and minute are within "until", in the viewer's zone.
  const [{ at }] = (await call(human, 'searchAudit', { task: 'on-record', type: 'task.opened' })).records;
  const local = new Date(Date.parse(at) + 9 * 3_600_000).toISOString();
  const until = () => new URL(page.url()).searchParams.get('until');
  await page.getByLabel('until day').fill(local.slice(0, 10));
  expect(until()).toBe(`${local.slice(0, 10)}T14:59:59.999Z`);
  await page.getByLabel('until time').fill(local.slice(11, 16));
  expect(until()).toBe(`${at.slice(0, 16)}:59.999Z`);
  await page.setViewportSize({ width: 375, height: 740 });
  await page.locator('tbody').getByRole('link', { name: 'witness' }).waitFor();
  await page.locator('tbody time').waitFor();
  await page.getByLabel('until day').fill('2020-01-01');
  await page.getByText('No record matches').waitFor();
});

it("runs the manual's WebSocket example in a browser", async () => {
  const manual = readFileSync(join(__dirname, '../../docs/doors.md'), 'utf8');
  const example = /```js\n(const socket = new WebSocket[^]*?)```/.exec(manual)![1]!;
  const reviewer = await bus.register('reviewer');
  const { ref } = (await lead.send({ type: 'message', to: 'reviewer', body: 'From a page' })).body;

  const page = await browser.newPage();
  await page.goto(`${bus.url}/healthz`);
  const printed = page.waitForEvent('console', {
    predicate: (line) => line.type() === 'log',
    timeout: 60_000,
  });
  await page.evaluate(
    `{ const token = '${reviewer.token}'; ${example.replace('127.0.0.1:8080', new URL(bus.url).host)} }`,
  );
  expect(await (await printed).args()[0]!.jsonValue()).toMatchObject({ from: 'lead', body: 'From a page' });
  await eventually(async () => expect((await call(lead, 'getMessage', { ref })).status).toBe('acked'));
  await page.close();
});
