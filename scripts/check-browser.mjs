// Does the dashboard's main jobs in a real browser, as a team behind a load balancer would: over plain HTTP, under a
// host name that is not localhost, with each request going to the next of two gateways. All of it stays on loopback.
// Usage: node scripts/check-browser.mjs firefox|chrome PATH_OF_THE_BROWSER
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer, request } from 'node:http';
import { join } from 'node:path';
import puppeteer from 'puppeteer-core';
import { eventually, startCluster } from '#launcher';
import { Artifacts } from '#sdk/artifacts';

const HOST = 'remit.test';
const [kind = 'firefox', executablePath = '/usr/bin/firefox-esr'] = process.argv.slice(2);

const cluster = await startCluster({ replicas: 2 });
const served = cluster.gatewayUrls.map(() => 0);
let requests = 0;
const balancer = createServer((incoming, outgoing) => {
  const gateway = requests++ % served.length;
  served[gateway]++;
  const { method, headers, url } = incoming;
  const upstream = request(cluster.gatewayUrls[gateway] + url, { method, headers }, (answer) =>
    answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)),
  );
  incoming.pipe(upstream).on('error', () => outgoing.destroy());
}).listen(0, '127.0.0.1');
await once(balancer, 'listening');

async function call({ token }, operation, input = {}) {
  const response = await fetch(`${cluster.url}/api/v1/call/${operation}`, {
    method: 'POST',
    headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json' },
    body: JSON.stringify(input),
  });
  const answer = await response.json();
  assert(response.ok, `${operation}: ${JSON.stringify(answer)}`);
  return answer;
}

async function doJobs(page) {
  const human = await call(cluster.admin, 'registerAgent', { id: 'operator', role: 'human' });
  const coder = await call(cluster.admin, 'registerAgent', { id: 'coder' });
  const open = (path, { token } = human) =>
    page.goto(`http://${HOST}:${balancer.address().port}${path}#token=${token}`);
  const see = (text) =>
    eventually(async () =>
      assert((await page.$eval('body', (body) => body.innerText)).includes(text), `No "${text}"`),
    );
  const fill = async (selector, text) => (await page.waitForSelector(selector)).type(text);
  const enabled = (text) =>
    page.waitForSelector(
      `::-p-xpath((//*[self::button or self::a][normalize-space()="${text}"][not(@aria-disabled="true")])[last()])`,
    );
  const click = async (text, options) => (await enabled(text)).click(options);
  const job = async (name, steps) => {
    await steps();
    console.log(`ok  ${name}`);
  };
  let task;

  await job('start a task', async () => {
    await open('/delegations');
    await click('Start a task');
    assert.equal(await page.evaluate('isSecureContext'), false);
    await fill('[name=to]', 'coder');
    await fill('[name=description]', 'Fix the rounding');
    await fill('[name=verifier]', 'operator');
    await click('Delegate');
    await see('not picked up yet');
    [task] = (await call(human, 'listTasks')).tasks;
  });

  await job('follow and steer it', async () => {
    await call(coder, 'send', {
      type: 'task_response',
      task_id: task.id,
      status: 'in_progress',
      result: 'Reading',
    });
    await open(`/?task=${task.id}&tab=live`);
    await see('Reading');
    await fill('[aria-label=Instruction]', 'Round half up');
    await click('Steer');
    await see('operator: Round half up');
    const { messages } = await call(coder, 'receive');
    assert.equal(messages.at(-1).body, 'Round half up');
    await call(coder, 'ack', { receipts: messages.map(({ delivery }) => delivery.receipt) });
  });

  await job('answer the question under the pointer while a critical one arrives', async () => {
    const ask = async (question, urgency) => {
      const escalation = { reason: 'Unsure', question, urgency, options: ['Yes', 'No'] };
      return (await call(coder, 'send', { type: 'human_escalation', escalation })).ref;
    };
    const read = await ask('Rename it?', 'low');
    await open('/');
    await (await enabled('Yes')).hover();
    const unread = await ask('Drop the table?', 'critical');
    await see('Drop the table?');
    await page.mouse.down();
    await page.mouse.up();
    await see('operator answered: Yes');
    assert.equal((await call(human, 'getEscalation', { id: read })).answer, 'Yes');
    assert.equal((await call(human, 'getEscalation', { id: unread })).status, 'open');
  });

  await job('approve one command set of two with a double click', async () => {
    for (const command of ['git push', 'make deploy'])
      await call(coder, 'requestApproval', {
        contract_id: task.contract_id,
        commands: [command],
        rationale: 'Ready',
      });
    await open('/?queue=approvals');
    await click('Approve 1 command', { count: 2, delay: 250 });
    await see('operator approved 1 command');
    assert.equal((await call(human, 'listApprovals', { status: 'pending' })).approvals.length, 1);
    await click('Reject');
    await see('operator rejected 1 command');
  });

  await job('read a diff, copy and download it, and pass the work', async () => {
    const patch = '--- a/total.ts\n+++ b/total.ts\n@@ -1 +1 @@\n-floor(x)\n+round(x)\n';
    const artifacts = new Artifacts({ url: cluster.url, token: coder.token });
    const { url, sha256 } = await artifacts.put(patch, { name: 'change.diff', mediaType: 'text/x-diff' });
    await call(coder, 'finalizeContract', {
      contract_id: task.contract_id,
      patch: { agent_status: { agent_state: 'NEEDS_VERIFICATION', next_action: 'verify' } },
      result: { output: 'It **rounds** now', diff: url },
    });
    await open(`/audit?artifact=${sha256}`);
    await click('Download');
    await eventually(async () =>
      assert.equal(await readFile(join(cluster.dir, 'change.diff'), 'utf8'), patch),
    );
    await open(`/audit?task=${task.id}`);
    await see('+round(x)');
    await see('It rounds now');
    await page.click('dialog [aria-label=Copy]');
    await page.waitForSelector('[aria-label=Copied]');
    await fill('[aria-label="What you checked and saw"]', 'Read the diff');
    await click('Pass');
    await see('operator passed it.');
  });

  await job('search, and see the timeline, the flows and the audit log', async () => {
    await open('/delegations');
    await fill('[aria-label="Search tasks"]', 'zebra');
    await see('No closed task matches');
    await page.evaluate('history.back()');
    await see('Fix the rounding');
    await open(`/?task=${task.id}&tab=timeline`);
    await see('waiting for a verdict');
    await open('/flows');
    await see('Round half up');
    await open('/audit?type=task.closed');
    await see('completed');
  });

  await job('pause and resume', async () => {
    await open('/delegations');
    await click('Pause all');
    await click('Pause now');
    await see('operator paused all work');
    await click('Resume all');
    await click('Resume now');
    await enabled('Pause all');
  });

  await job('register an identity', async () => {
    await open('/agents?form=register', cluster.admin);
    await fill('[name=id]', 'newcomer\n');
    const token = await (await page.waitForSelector('input[readonly]')).evaluate(({ value }) => value);
    assert.equal((await call({ token }, 'whoami')).agent.id, 'newcomer');
  });
}

const OPTIONS = {
  firefox: {
    extraPrefsFirefox: {
      'network.dns.localDomains': HOST,
      'browser.download.folderList': 2,
      'browser.download.dir': cluster.dir,
    },
  },
  chrome: {
    args: [`--host-resolver-rules=MAP ${HOST} 127.0.0.1`, '--no-sandbox'],
    downloadBehavior: { policy: 'allow', downloadPath: cluster.dir },
  },
};

let browser;
try {
  browser = await puppeteer.launch({
    browser: kind,
    executablePath,
    defaultViewport: { width: 1280, height: 900 },
    ...OPTIONS[kind],
  });
  const page = await browser.newPage();
  const faults = [];
  page.on('pageerror', ({ message }) => faults.push(message));
  await doJobs(page);
  assert.deepEqual(faults, []);
  console.log(`Passed in ${await browser.version()}. The gateways served ${served.join(' and ')} requests.`);
} finally {
  await browser?.close();
  balancer.close().closeAllConnections();
  await cluster.stop();
}
