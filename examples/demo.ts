import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { progressOf } from '#protocol/briefing';
import { generateToken, hashToken } from '#protocol/signatures';
import { type Agent, connect, type Credentials, generateKeyPair, HttpClient, type Params } from 'remit-bus';
import { line } from '../apps/cli/src/terminal';
import { treeView } from '../apps/cli/src/views';
import * as team from './team/agents';
import { createProject } from './team/project';

/** A human asks an orchestrator for a feature, three agents do their parts, and the results come back up. */

const ORCHESTRATOR = 'demo-orchestrator';
const FEATURE = 'Get percentage coupons ready to ship';
const PATIENCE_MS = 120_000;

export interface DemoOptions {
  admin: Credentials;
  human: Credentials;
  dataDir: string;
  signal: AbortSignal;
}

const say = (who: string, what: string): void => console.log(`  ${who.padEnd(13)} ${line(what)}`);

/** Each run gives the identity a new token and key, so the demo keeps no secret on disk. */
async function hire(
  admin: HttpClient,
  id: string,
  profile: Omit<Params<'putAgent'>, 'id'> = {},
): Promise<Agent> {
  const token = generateToken();
  const { publicKey, privateKey } = generateKeyPair();
  await admin.call('putAgent', {
    id,
    token_sha256: hashToken(token),
    public_key: publicKey,
    capabilities: [id],
    ...profile,
  });
  return connect({ url: admin.credentials.url, id, token, privateKey });
}

async function findAgent(asker: Agent, capability: string): Promise<string> {
  const [found] = (await asker.call('listAgents', { capability })).agents;
  if (!found) throw new Error(`No agent has the capability ${capability}.`);
  return found.id;
}

/** Only this run's own question: the queue may hold real ones too. */
async function answerAsHuman(human: Agent, task_id: string, signal: AbortSignal): Promise<void> {
  for (;;) {
    await sleep(100, undefined, { signal });
    const [question] = (await human.call('listEscalations', { status: 'open', task_id })).escalations;
    if (!question) continue;
    say(human.id, `answer "No" (the demo does it for you: remit escalations answer ${question.id} No)`);
    await human.call('answerEscalation', { id: question.id, answer: 'No' });
    return;
  }
}

async function approveAsHuman(human: Agent, task_id: string, signal: AbortSignal): Promise<void> {
  for (;;) {
    await sleep(100, undefined, { signal });
    const [approval] = (await human.call('listApprovals', { status: 'pending', task_id })).approvals;
    if (!approval) continue;
    const { approval_id, fingerprint } = approval;
    say(human.id, `sign it (the demo does it for you: remit approvals approve ${approval_id})`);
    await human.call('signApproval', { approval_id, fingerprint });
    return;
  }
}

async function askForFeature(human: Agent, signal: AbortSignal): Promise<void> {
  const id = `coupons-${Date.now().toString(36)}`;
  const scope = { paths: ['src/**', 'test/**', 'docs/**', 'public/**'] };
  const over = new AbortController();
  say(human.id, `ask ${ORCHESTRATOR}: ${FEATURE}`);
  const closing = human.delegate(ORCHESTRATOR, { id, description: FEATURE, scope }, { signal });
  const answering = answerAsHuman(human, `${id}/demo-docs`, over.signal)
    .then(() => approveAsHuman(human, id, over.signal))
    .then(() => closing);
  const { status, result } = await Promise.race([closing, answering]).finally(() => over.abort());
  if (status !== 'completed') throw new Error(`the task ${status}: ${JSON.stringify(result)}`);
  say(human.id, `get the result: ${JSON.stringify(result)}`);
  const { tasks } = await human.call('getTaskTree', { id });
  console.log(`\nThe bus's record of it (remit task tree ${id}):\n\n${treeView(tasks)}`);
  const { contracts } = await human.call('listContracts', { tree: id });
  console.log(`\nThe evidence behind it (remit contract list --tree ${id}):\n`);
  for (const each of contracts) console.log(`${each.contract_id}  ${each.agent}: ${progressOf(each)}`);
}

export async function runDemo({ admin, human, dataDir, signal }: DemoOptions): Promise<void> {
  const workplace = { folder: join(dataDir, 'demo'), say };
  const operator = new HttpClient(admin);
  const agents: Agent[] = [];
  const keep = (agent: Agent): Agent => (agents.push(agent), agent);
  console.log(`\nDemo: a team of four agents works on the small project in ${workplace.folder}\n`);
  try {
    await createProject(workplace.folder);
    const you = keep(await connect(human));
    // A run that was cut short leaves its task open.
    const { tasks } = await you.call('listTasks', { from: you.id, to: ORCHESTRATOR, status: 'open' });
    for (const { id } of tasks) await you.cancel(id, 'The demo starts again.');

    for (const role of ['security', 'tests', 'docs'] as const) {
      keep(await hire(operator, `demo-${role}`)).onTask(team[role](workplace));
    }
    const lead = keep(await hire(operator, ORCHESTRATOR, { trust_level: 2 }));
    lead.onTask(team.orchestrator(workplace, (capability) => findAgent(lead, capability)));
    await askForFeature(you, AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)]));
  } finally {
    await Promise.all(agents.map((agent) => agent.close({ drainMs: 1000 })));
  }
}
