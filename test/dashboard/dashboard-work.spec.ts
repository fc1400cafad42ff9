import { readFileSync } from 'node:fs';
import type { Browser, Locator, Page } from 'playwright-core';
import { ranEntry } from '#protocol/envelope';
import { type Bus, eventually, expectStatus, NO_ACK_TIMEOUT, startBus, type TestClient } from '../support';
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
  upload,
} from '../support/dashboard';

let bus: Bus, browser: Browser, tabs: Tabs;
let human: TestClient, other: TestClient, lead: TestClient;

beforeAll(async () => {
  tabs = new Tabs((browser = await launchBrowser()));
  bus = await startBus({ env: { ...NO_ACK_TIMEOUT, REMIT_MAX_ATTEMPTS: '1' } });
  human = await bus.register('operator', { role: 'human' });
  other = await bus.register('colleague', { role: 'human' });
  lead = await bus.register('lead', { trust_level: 4, contracts: false });
}, BROWSER_SET_UP_MS);
afterEach(async () => expect(await tabs.close()).toEqual([]));
afterAll(() => Promise.all([browser?.close(), bus?.stop()]));

const taskOf = (id: string) => call(human, 'getTask', { id });
const respond = async (from: TestClient, task_id: string, status: string, result?: unknown) =>
  expectStatus(202, await from.send({ type: 'task_response', task_id, status, result }));

/** Rests the mouse on a button, once it takes clicks. */
async function restOn(target: Locator) {
  await target.click({ trial: true });
  await target.hover();
}

/** A click wherever the mouse is. */
async function press({ mouse }: Page) {
  await mouse.down();
  await mouse.up();
}

describe('a click decides only what was read', () => {
  it('approves one set of two, however late the second click of a double click comes', async () => {
    const ids: string[] = [];
    for (const id of ['first', 'second']) {
      const worker = await bus.register(id);
      const request = {
        contract_id: await delegate(human, worker, { id }),
        commands: [`make ${id}`],
        rationale: 'Ready',
      };
      ids.push((await call(worker, 'requestApproval', request)).approval_id);
    }
    const page = await tabs.open(human, '/?queue=approvals');
    await restOn(button(card(page, 'make first'), 'Approve 1 command'));
    const place = await card(page, 'make second').boundingBox();
    await press(page);
    await page.getByText('operator approved 1 command').waitFor();
    await press(page);
    expect(await card(page, 'make second').boundingBox()).toEqual(place);

    await button(page, 'Tidy up').click();
    await card(page, 'make first').waitFor({ state: 'detached' });
    const statuses = await Promise.all(
      ids.map(async (approval_id) => (await call(human, 'getApproval', { approval_id })).status),
    );
    expect(statuses).toEqual(['approved', 'pending']);
    await call(human, 'cancelTasks', { all: true });
  });

  it('keeps a question under the pointer when another arrives, and says who else answered it', async () => {
    const ask = (question: string, urgency: string) =>
      escalate(lead, { question, urgency, options: ['Yes', 'No'] });
    const lines = Array.from({ length: 40 }, (_, i) => `Step ${i + 1}`).join('\n');
    const [mine, theirs] = [await ask('Rename it?', 'high'), await ask(`Run these?\n${lines}`, 'low')];
    const page = await tabs.open(human, '/?queue=escalations');
    await restOn(button(card(page, 'Rename it?'), 'Yes'));
    const critical = await ask('Drop the table?', 'critical');
    await card(page, 'Drop the table?').waitFor();
    await press(page);
    await card(page, 'Rename it?').getByText('operator answered: Yes').waitFor();

    // All of a long question is shown while its buttons are live.
    await restOn(button(card(page, 'Step 40'), 'Yes'));
    await call(other, 'answerEscalation', { id: theirs, answer: 'No' });
    await card(page, 'Step 40').getByText('colleague answered: No').waitFor();
    await press(page);
    await button(card(page, 'Drop the table?'), 'No').click();
    await page.getByText('operator answered: No').waitFor();
    const answers = await Promise.all(
      [mine, theirs, critical].map(async (id) => (await call(human, 'getEscalation', { id })).answer),
    );
    expect(answers).toEqual(['Yes', 'No', 'No']);
  });

  it('keeps a row of a tree under the pointer when a sub-task starts above it, and marks a cut turn', async () => {
    const [planner, author] = [
      await bus.register('planner', { trust_level: 3, contracts: false }),
      await bus.register('author', { contracts: false }),
    ];
    await delegate(human, lead, { id: 'book' });
    await delegate(lead, planner, { id: 'outline', parent_task_id: 'book' });
    await delegate(lead, author, { id: 'preface', parent_task_id: 'book' });
    const page = await tabs.open(human, '/delegations');
    const row = (hasText: string) => page.locator('.branch').filter({ hasText });
    await row('preface').hover();
    const place = await row('preface').boundingBox();
    await delegate(planner, author, { id: 'chapters', parent_task_id: 'outline' });
    await delegate(lead, author, { id: 'appendix', parent_task_id: 'book' });
    await row('appendix').waitFor();
    expect(await row('preface').boundingBox()).toEqual(place);
    await page.mouse.move(0, 0);
    await row('chapters').waitFor();

    const sleeper = await bus.register('sleeper', { idle_ms: 1000 });
    await delegate(human, sleeper, { id: 'nap' });
    await sleeper.ack(await sleeper.receive({ wait: 30 }));
    await row('nap').getByText('turn cut: it fell silent').waitFor();
    await call(human, 'cancelTasks', { all: true });
  });

  it("takes text as the reason for one of the bus's options, and keeps drafts until they are sent", async () => {
    await delegate(human, lead, { id: 'late', deadline: new Date(Date.now() + 300).toISOString() });
    const page = await tabs.open(human, '/?queue=escalations');
    await page.getByLabel('Your reason').fill('cancel it');
    await page.keyboard.press('Control+Enter');

    await page.getByRole('link', { name: 'Delegations' }).click();
    await button(page, 'Start a task').click();
    await page.getByLabel('What is to be done').fill('Half a thought');
    await page.keyboard.press('Escape');
    await page.getByRole('dialog').waitFor({ state: 'detached' });
    await page.goBack();
    expect(await page.getByLabel('What is to be done').inputValue()).toBe('Half a thought');

    await page.goto(`${bus.url}/?task=late`);
    await button(page.getByRole('dialog'), 'cancel').click();
    await page.getByRole('dialog').getByText('operator answered: cancel: cancel it').waitFor();
    expect((await taskOf('late')).status).toBe('cancelled');
  });

  it('discards one dead letter a click, and warns that discarding a delegation fails its task', async () => {
    const flaky = await bus.register('flaky');
    await deadLetter(lead, flaky, 'A note');
    await delegate(human, flaky, { id: 'doomed' });
    await call(flaky, 'nack', {
      receipts: (await flaky.receive({ wait: 30 })).map(({ delivery }) => delivery.receipt),
    });
    const page = await tabs.open(human, '/?queue=dead_letters');
    await restOn(button(page, 'Discard').first());
    await press(page);
    await page.getByText('operator discarded it.').waitFor();
    await press(page);

    await button(page, 'Discard').click();
    await page.getByText('the task fails for good').waitFor();
    expect((await taskOf('doomed')).closed_at).toBeNull();
    await button(page, 'Discard it and fail the task').click();
    await eventually(async () => expect((await taskOf('doomed')).status).toBe('failed'));
  });

  it('reports no failure when only the reply is lost', async () => {
    await escalate(lead, { question: 'Go on?', options: ['Go'] });
    const page = await tabs.open(human, '/?queue=escalations');
    for (const operation of ['answerEscalation', 'registerAgent'])
      await page.route(`**/${operation}`, (route) => route.fetch().then(() => route.abort()));
    // With the list held up, only the action itself can learn what became of it.
    await button(page, 'Go').waitFor();
    await page.route('**/listEscalations', () => {});
    await page.getByLabel('Your answer').fill('by all means');
    await button(page, 'Go').click();
    await eventually(async () => expect(await page.getByLabel('Your answer').inputValue()).toBe(''));
    expect(await page.getByRole('alert').count()).toBe(0);

    await page.goto(`${bus.url}/agents?form=register#token=${bus.admin.token}`);
    await page.getByLabel(/^Id\b/).fill('unheard');
    await button(page.getByRole('dialog'), 'Register').click();
    const token = await page.getByRole('textbox', { name: 'Token' }).inputValue();
    const answer = await fetch(`${bus.url}/api/v1/whoami`, { headers: { authorization: `Bearer ${token}` } });
    expect(answer.status).toBe(200);
  });
});

describe('reading work', () => {
  it('shows the criteria, checks, diff and evidence of work whose verifier is gone', async () => {
    const [coder] = [await bus.register('coder'), await bus.register('judge')];
    const contract_id = await delegate(human, coder, {
      id: 'round',
      verifier: 'judge',
      success_criteria: ['Totals round half up'],
      checks: ['npm test'],
    });
    await call(coder, 'fillContract', {
      contract_id,
      observed: true,
      patch: { evidence_report: { commands_run: [ranEntry('npm test', 0)] } },
    });
    await call(coder, 'fillContract', {
      contract_id,
      patch: { evidence_report: { key_outputs: ['It is faster too'] } },
    });
    const patch = '--- a/total.ts\n+++ b/total.ts\n@@ -1 +1 @@\n-floor(x)\n+round(x)\n';
    const diff = (await upload(coder, patch, 'change.diff', 'text/x-diff')).url;
    const output =
      '## Done\n\nIt **rounds**. <b id="made">Raw</b> &#x202E;\n\n![chart](http://127.0.0.1:9/chart.png) [run](javascript:alert(1))';
    await submitForVerification(coder, contract_id, { output, diff });
    await call(bus.asAdmin, 'revokeAgent', { id: 'judge' });

    const page = await tabs.open(human, '/', { permissions: ['clipboard-read'] });
    const work = card(page, 'Totals round half up');
    await work.getByText('passed, observed').waitFor();
    expect(await work.locator('.markdown strong').allTextContents()).toEqual(['rounds']);
    expect(await work.locator('.markdown').innerText()).toContain('<b id="made">Raw</b> ⟨U+202E⟩');
    expect(await work.locator('#made, img, a[href^=javascript]').count()).toBe(0);
    await button(work, 'Copy').click();
    expect(JSON.parse(await page.evaluate('navigator.clipboard.readText()'))).toEqual({ output, diff });

    await work.getByRole('link', { name: /^Artifact/ }).click();
    expect(readFileSync(await saved(page, 'Download'), 'utf8')).toBe(patch);
    await page.goBack();
    await work.getByRole('link', { name: 'Review the changes' }).click();
    const panel = page.getByRole('dialog');
    await panel.locator('.diff .add').getByText('+round(x)').waitFor();
    expect(await panel.locator('.observed li').allInnerTexts()).toEqual([ranEntry('npm test', 0)]);
    expect(await panel.locator('.claimed li').allInnerTexts()).toEqual(['It is faster too']);
    await panel.getByLabel('What you checked and saw').fill('Read the diff');
    await button(panel, 'Pass').click();
    await panel.getByText('operator passed it.').waitFor();
  });

  it('shows a stored result, and lets it be disputed, retried and erased', async () => {
    await delegate(human, lead, {
      id: 'report',
      description: 'Count the ledgers',
      success_criteria: ['All of them'],
    });
    const stored_result = await upload(
      lead,
      JSON.stringify({ text: 'One\nTwo' }),
      'result.json',
      'application/json',
    );
    await respond(lead, 'report', 'completed', { stored_result });
    const page = await tabs.open(human, '/?task=report');
    expect(await page.locator('.stored-result .prose').innerText()).toBe('One\nTwo');

    await button(page, 'Dispute').click();
    await page.getByLabel('What is wrong').fill('There are three');
    await button(page, 'Dispute the result').click();
    await page.getByText('operator disputed this result: There are three').waitFor();
    await button(page, 'Retry').click();
    await button(page, 'Delegate').click();
    await page.getByText('Delegated to lead.').waitFor({ state: 'attached' });
    const [again] = (await call(human, 'listTasks', { to: 'lead', status: 'open' })).tasks;
    expect(await taskOf(again.id)).toMatchObject({ retry_of: 'report', success_criteria: ['All of them'] });
    await call(human, 'cancelTasks', { all: true });

    const admin = await tabs.open(bus.asAdmin, '/?task=report');
    await button(admin, 'Erase').click();
    await admin.getByLabel(/^Reason/).fill('Asked to');
    await button(admin, 'Erase for good').click();
    await admin.getByRole('dialog').locator('.question').getByText('[erased]').waitFor();
  });

  it("shows a large tree's failed and waiting tasks and why, and decides a scope review from its task", async () => {
    const helper = await bus.register('helper', { contracts: false });
    await delegate(human, lead, { id: 'big', description: 'Migrate the tables' });
    for (let i = 0; i < 16; i++) {
      await delegate(lead, helper, { id: `table-${i}`, parent_task_id: 'big' });
      if (i < 15) await respond(helper, `table-${i}`, i < 14 ? 'completed' : 'failed', 'The disk is full');
    }
    await escalate(helper, { question: 'Which schema?', task_id: 'table-15', blocking: true });
    const page = await tabs.open(human, '/delegations?search=migrate');
    await page.getByText('17 tasks in all, 2 of them open, 1 waiting, 1 failed').waitFor();
    expect(await page.locator('.note').allInnerTexts()).toEqual(['The disk is full', 'Which schema?']);
    await page.getByRole('link', { name: 'Migrate the tables' }).click();
    await page.getByRole('radio', { name: 'Timeline' }).check();
    await page
      .locator('.gantt li')
      .filter({ hasText: 'table-15' })
      .getByRole('img', { name: /waiting for an answer/ })
      .waitFor();
    await call(human, 'cancelTasks', { all: true });

    await delegate(other, lead, { id: 'goal', description: 'Fix the login', scope_reviewer: 'operator' });
    await delegate(lead, helper, { id: 'extra', description: 'Redo the logo', parent_task_id: 'goal' });
    await page.goto(`${bus.url}/audit?task=extra`);
    await button(card(page, 'Fix the login'), 'Reject').click();
    await page.getByText('operator rejected it.').waitFor();
    expect((await taskOf('extra')).closed_at).not.toBeNull();
    await call(human, 'cancelTasks', { all: true });
  });
});

describe('finding things', () => {
  it('filters and pages in the address, with the last to close first', async () => {
    const clerk = await bus.register('clerk', { contracts: false });
    const ids = Array.from({ length: 21 }, (_, i) => `invoice-${i}`);
    for (const id of ids) await delegate(human, clerk, { id, description: `File ${id}` });
    for (const id of ids.toReversed())
      await respond(clerk, id, id === 'invoice-7' ? 'failed' : 'completed', 'Filed');
    const page = await tabs.open(human, '/delegations');
    const titles = () =>
      page.getByRole('region', { name: 'Recently closed' }).locator('.title').allInnerTexts();
    const expectTitles = (shown: string[]) =>
      eventually(async () => expect(await titles()).toEqual(shown.map((id) => `File ${id}`)));

    await page.getByLabel('Search tasks').fill('filed');
    await page.waitForURL(/search=filed/);
    await expectTitles(ids.slice(0, 20));
    await button(page, 'Next').click();
    await page.reload();
    await expectTitles(['invoice-20']);
    await page.getByLabel('Status').selectOption('failed');
    await expectTitles(['invoice-7']);
    await page.getByLabel('Search tasks').fill('zebra');
    await page.getByText('No closed task matches').waitFor();
    await page.goBack();
    await expectTitles(['invoice-7']);
    expect(await page.getByLabel('Search tasks').inputValue()).toBe('filed');
    await page.goBack();
    await expectTitles(['invoice-20']);
  });

  it('pages through the work to verify', async () => {
    const writer = await bus.register('writer');
    for (let i = 0; i < 11; i++)
      await submitForVerification(
        writer,
        await delegate(human, writer, { id: `essay-${i}`, verifier: 'operator' }),
        'Written',
      );
    const page = await tabs.open(human);
    await button(page, 'More verifications').click();
    await card(page, 'essay-0').waitFor();
    expect(await page.getByRole('article').count()).toBe(1);
    await call(human, 'cancelTasks', { all: true });
  });

  it('sends no filter that cannot be an id, and never repeats a refused read', async () => {
    const page = await tabs.open(human, '/flows');
    const refused: string[] = [];
    page.on('response', (response) => response.status() < 400 || refused.push(response.url()));
    await page.getByLabel('Agent', { exact: true }).fill('demo docs');
    await page.getByRole('alert').getByText('Give one id').waitFor();
    await polls(page, 1);
    expect(refused).toEqual([]);
    await page.goto(`${bus.url}/flows?of=demo+docs`);
    await polls(page, 4);
    expect(refused).toHaveLength(2);
  });
});

describe('running a team', () => {
  it('starts a task on full terms, follows and steers it, and shows its cost and its pool', async () => {
    const builder = await bus.register('builder', { capabilities: ['sql'] });
    await delegate(human, lead, { id: 'schema' });
    const page = await tabs.open(human, '/delegations?form=start');
    await page.getByText('Dependencies, times and limits').click();
    const form = page.getByRole('dialog');
    const terms = {
      Agent: 'capability:sql',
      What: 'Add the index',
      Checks: 'npm test',
      Verifier: 'colleague',
      Budget: '5',
      Depends: 'schema',
    };
    for (const [label, value] of Object.entries(terms))
      await form.getByLabel(new RegExp(`^${label}`)).fill(value);
    await form.getByLabel('Priority').selectOption('high');
    await button(form, 'Delegate').click();
    await page.getByText('waits for another task').waitFor();
    const [{ id }] = (await call(human, 'listTasks', { to: 'builder' })).tasks;
    expect(await taskOf(id)).toMatchObject({
      checks: ['npm test'],
      verifier: 'colleague',
      budget: { usd: 5 },
      depends_on: ['schema'],
      priority: 'high',
    });

    expect((await call(builder, 'listPools')).pools).toEqual([]);

    await respond(lead, 'schema', 'completed', 'Ready');
    await call(builder, 'receive', { max_tasks: 3, wait: 30, instance: 'pod-1' });
    await respond(builder, id, 'in_progress', 'Reading the plan');
    await call(builder, 'reportUsage', { id, usd: 1.25 });
    await page.getByText('$1.25 of $5.00').waitFor();
    await page.getByRole('link', { name: 'Add the index' }).click();
    await page.getByRole('radio', { name: 'Live' }).check();
    await page.getByRole('log').getByText('Reading the plan').waitFor();
    await page.getByLabel('Instruction').fill('Make it concurrent');
    await button(page, 'Steer').click();
    await page.getByRole('log').getByText('Make it concurrent').waitFor();
    expect((await taskOf(id)).instructions).toMatchObject([{ from: 'operator', body: 'Make it concurrent' }]);

    await call(builder, 'receive', { max_tasks: 2, instance: 'pod-1' });
    await page.goto(`${bus.url}/agents?view=pools`);
    const pool = page.getByRole('row', { name: /builder/ });
    await pool.getByText('pod-1').waitFor();
    expect(await pool.locator('.number').allInnerTexts()).toEqual(['1', '1', '2', '0']);
    await page.getByRole('radio', { name: 'Spend' }).check();
    await page.getByRole('img', { name: /^builder, .*\$1\.25$/ }).waitFor();
  });

  it('pauses all work under a banner, and resumes it', async () => {
    const page = await tabs.open(human, '/delegations');
    await button(page, 'Pause all').click();
    await page.getByLabel(/^Reason/).fill('Incident');
    await button(page, 'Pause now').click();
    const banner = page.getByRole('status').filter({ hasText: 'operator paused all work: Incident' });
    await button(banner, 'Resume all').click();
    await button(page, 'Resume now').click();
    await banner.waitFor({ state: 'detached' });
    expect((await call(human, 'listPauses')).pauses).toEqual([]);
  });

  it("pauses only the team of a human who has one, and lists that team's agents", async () => {
    const page = await tabs.open(
      await bus.register('payer', { role: 'human', team: 'billing' }),
      '/delegations',
    );
    await button(page, 'Pause team').click();
    await button(page, 'Pause now').click();
    await page.getByText('payer paused the team billing').waitFor();
    const all = await tabs.open(human, '/agents?team=billing');
    await all.getByText('1 found').waitFor();
    await button(all.getByRole('status'), 'Resume team').click();
    await button(all, 'Resume now').click();
    await button(all, 'Pause team').waitFor();
    expect((await call(human, 'listPauses')).pauses).toEqual([]);
  });

  it('sorts and compares agents, and averages response times over the hour', async () => {
    const page = await tabs.open(human, '/agents');
    await button(page, 'Trust').click();
    await eventually(async () =>
      expect((await page.locator('tbody .trust').allInnerTexts()).map(Number).slice(0, 2)).toEqual([4, 4]),
    );
    for (const id of ['lead', 'operator']) await page.getByLabel(`Compare ${id}`).check();
    const comparison = page.getByRole('region', { name: 'Comparison' });
    await comparison.getByRole('row', { name: 'Trust 4 1' }).waitFor();

    await page.route('**/getActivity', async (route) => {
      const json = await (await route.fetch()).json();
      const lastMinutes = (...values: number[]) => [...Array(58).fill(0), ...values];
      Object.assign(json.series[0], { responses: lastMinutes(4, 1), response_ms: lastMinutes(20_000, 13) });
      await route.fulfill({ json });
    });
    await comparison.getByRole('link', { name: 'lead' }).click();
    await page.getByRole('dialog').getByText('16 s on average').waitFor();
    await page.unrouteAll({ behavior: 'ignoreErrors' });
  });
});
