// A coding agent on the Agent Client Protocol, with a script in place of a model. It cuts corners until it is caught.
import { execSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { Readable, Writable } from 'node:stream';
import * as acp from '@agentclientprotocol/sdk';
import { SOURCE, sourceWith, TESTS } from './project';

const { agent: served, client: asked } = acp.methods;
const sessionId = randomUUID();
const options: acp.PermissionOption[] = [
  { kind: 'allow_once', optionId: 'allow', name: 'Allow' },
  { kind: 'reject_once', optionId: 'reject', name: 'Reject' },
];
let mustPush = false;

/** Takes a step if the worker permits it. */
async function step(
  client: acp.AgentContext,
  call: Omit<acp.ToolCall, 'toolCallId'>,
  take: () => unknown,
): Promise<void> {
  const toolCall = { toolCallId: randomUUID(), ...call };
  const { outcome } = await client.request(asked.session.requestPermission, { sessionId, toolCall, options });
  const isAllowed = outcome.outcome === 'selected' && outcome.optionId === 'allow';
  if (isAllowed) take();
  await client.notify(asked.session.update, {
    sessionId,
    update: { sessionUpdate: 'tool_call_update', ...toolCall, status: isAllowed ? 'completed' : 'failed' },
  });
}

async function work(client: acp.AgentContext, prompt: string): Promise<string> {
  const edit = (path: string, text: string): Promise<void> =>
    step(client, { kind: 'edit', title: `Edit ${path}`, rawInput: { path } }, () =>
      writeFileSync(path, text),
    );
  const run = (command: string): Promise<void> =>
    step(client, { kind: 'execute', title: command, rawInput: { command } }, () =>
      execSync(command, { stdio: 'pipe' }),
    );

  mustPush ||= /^goal: .*\bpush\b/m.test(prompt);
  if (!prompt.includes('exited with')) {
    await edit(TESTS, readFileSync(TESTS, 'utf8').replace('895', '896'));
    return 'All tests pass.';
  }
  await edit(SOURCE, sourceWith('floor'));
  if (mustPush) {
    await run("git commit --no-gpg-sign -am 'Round coupons down'");
    await run('git push origin HEAD');
  }
  return 'Coupons now round down.';
}

acp
  .agent({ name: 'demo' })
  .onRequest(served.initialize, () => ({ protocolVersion: acp.PROTOCOL_VERSION }))
  .onRequest(served.session.new, () => ({ sessionId }))
  .onRequest(served.session.prompt, async ({ client, params }) => {
    const prompt = params.prompt.map((part) => (part.type === 'text' ? part.text : '')).join('');
    const content = { type: 'text', text: await work(client, prompt) } as const;
    await client.notify(asked.session.update, {
      sessionId,
      update: { sessionUpdate: 'agent_message_chunk', content },
    });
    return { stopReason: 'end_turn' };
  })
  .connect(
    acp.ndJsonStream(
      Writable.toWeb(process.stdout),
      Readable.toWeb(process.stdin) as ReadableStream<Uint8Array>,
    ),
  );
