import { randomUUID } from 'node:crypto';
import type { Browser, BrowserContextOptions, Page } from 'playwright-core';
import { Artifacts } from '#sdk/artifacts';
import { type TestClient, expectStatus } from './test-client';

/** Long, so that a loaded machine fails nothing. */
const WAIT_LIMIT_MS = 60_000;

export const call = async (who: TestClient, operation: string, input: object = {}) => {
  const answer = await who.post(`/api/v1/call/${operation}`, input);
  return expectStatus(answer.status < 300 ? answer.status : 200, answer);
};

/** Delegates a task, and gives its contract's id. */
export async function delegate(
  from: TestClient,
  to: TestClient,
  task: { id: string; [field: string]: unknown },
  context?: unknown,
) {
  expectStatus(
    202,
    await from.send({ type: 'task_delegation', to: to.id, task: { description: task.id, ...task }, context }),
  );
  return (await call(from, 'getTask', { id: task.id })).contract_id as string;
}

export const escalate = async (from: TestClient, escalation: object) =>
  expectStatus(
    202,
    await from.send({ type: 'human_escalation', escalation: { reason: 'Unsure.', ...escalation } }),
  ).ref as string;

/** For a bus with REMIT_MAX_ATTEMPTS=1, and a recipient with no other mail. */
export async function deadLetter(from: TestClient, to: TestClient, body: unknown) {
  const { ref } = expectStatus(202, await from.send({ type: 'message', id: randomUUID(), to: to.id, body }));
  const receipts = (await to.receive({ wait: 30 })).map(({ delivery }) => delivery.receipt);
  await call(to, 'nack', { receipts });
  return ref as string;
}

export const submitForVerification = (worker: TestClient, contract_id: string, result: unknown) =>
  call(worker, 'finalizeContract', {
    contract_id,
    patch: { agent_status: { agent_state: 'NEEDS_VERIFICATION', next_action: 'verify' } },
    result,
  });

/** The pages that a test opens, and whatever went wrong in them. */
export class Tabs {
  private pages: Page[] = [];
  private faults: string[] = [];

  constructor(private readonly browser: Browser) {}

  async open({ credentials: { url, token } }: TestClient, path = '/', options: BrowserContextOptions = {}) {
    const page = await this.browser.newPage({ reducedMotion: 'reduce', ...options });
    this.pages.push(page);
    page.setDefaultTimeout(WAIT_LIMIT_MS);
    page.on('pageerror', ({ message }) => this.faults.push(message));
    page.on('console', (line) => {
      // The bus's refusals are logged so too, and the page shows them.
      if (line.type() === 'error' && !line.text().startsWith('Failed to load resource'))
        this.faults.push(line.text());
    });
    page.on('request', (request) => {
      if (new URL(request.url()).origin !== url) this.faults.push(`fetched ${request.url()}`);
    });
    await page.goto(`${url}${path}#token=${token}`);
    return page;
  }

  /** Gives the script errors, breaches of the content security policy and requests to anywhere else. */
  async close() {
    await Promise.all(this.pages.splice(0).map((page) => page.close()));
    return this.faults.splice(0);
  }
}

export const button = (within: Pick<Page, 'getByRole'>, name: string) =>
  within.getByRole('button', { name, exact: true });

export const card = (within: Pick<Page, 'getByRole'>, hasText: string) =>
  within.getByRole('article').filter({ hasText });

/** Waits until the page has asked for changes this many more times. */
export async function polls(page: Page, count: number) {
  for (let i = 0; i < count; i++) await page.waitForResponse('**/getPulse');
}

/** Clicks a button that saves a file, and gives the file's path. */
export async function saved(page: Page, name: string) {
  const [download] = await Promise.all([page.waitForEvent('download'), button(page, name).click()]);
  return download.path();
}

export const upload = async ({ credentials }: TestClient, content: string, name: string, mediaType: string) =>
  new Artifacts(credentials).put(content, { name, mediaType });
