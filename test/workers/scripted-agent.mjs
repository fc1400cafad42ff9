// A coding agent on ACP, with a script in place of a model. The script is the task's context: `prompts` has the
// steps for each prompt in turn, and `resumed` those for a task that is continued. It starts once for each task,
// so it does without the official library, which is slow to load. The demo's agent uses that.
import { spawn, spawnSync } from 'node:child_process';
import { appendFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { createInterface } from 'node:readline';

const sessionId = 'session';
let script, mcpServers, mcp;
let calls = 0;

const pending = [];
const send = (message) => console.log(JSON.stringify({ jsonrpc: '2.0', ...message }));
const request = (method, params) =>
  new Promise((resolve, reject) => send({ id: pending.push({ resolve, reject }) - 1, method, params }));
const update = (change) => send({ method: 'session/update', params: { sessionId, update: change } });
const say = (text) => update({ sessionUpdate: 'agent_message_chunk', content: { type: 'text', text } });

/** As real agents do, it announces a call with no input, and fills that in later. */
async function useTool(call, perform, asks = true) {
  const toolCallId = `call-${++calls}`;
  await update({ sessionUpdate: 'tool_call', toolCallId, title: 'A step', kind: call.kind, rawInput: {} });
  await update({ sessionUpdate: 'tool_call_update', toolCallId, ...call });
  const options = ['allow_always', 'allow_once', 'reject_once'].map((kind) => ({
    kind,
    name: kind,
    optionId: kind,
  }));
  const answer =
    asks && (await request('session/request_permission', { sessionId, toolCall: { toolCallId }, options }));
  const isAllowed = !asks || answer.outcome.optionId === 'allow_once';
  const rawOutput = isAllowed ? await perform() : undefined;
  await update({
    sessionUpdate: 'tool_call_update',
    toolCallId,
    status: isAllowed ? 'completed' : 'failed',
    rawOutput,
  });
}

async function connectToTools() {
  const { Client } = await import('@modelcontextprotocol/client');
  const { StdioClientTransport } = await import('@modelcontextprotocol/client/stdio');
  const connected = new Client({ name: 'scripted', version: '1' });
  await connected.connect(
    new StdioClientTransport({ command: mcpServers[0].command, args: mcpServers[0].args }),
  );
  return connected;
}

const steps = {
  say: (step) => say(step.say),
  echo: (_step, prompt) => say(prompt),
  read: ({ read }) => useTool({ kind: 'read', locations: [{ path: resolve(read) }] }, () => undefined),
  search: ({ search }) => useTool({ kind: 'search', rawInput: { pattern: search } }, () => undefined, false),
  fetch: ({ fetch }) => useTool({ kind: 'fetch', title: fetch }, () => say('fetched')),
  edit: ({ edit, text, asks }) =>
    useTool(
      { kind: 'edit', rawInput: { filePath: edit } },
      () => {
        mkdirSync(dirname(edit), { recursive: true });
        writeFileSync(edit, text);
      },
      asks,
    ),
  write: ({ write, text }) =>
    request('fs/write_text_file', { sessionId, path: resolve(write), content: text }).catch((error) =>
      say(error.message),
    ),
  run: ({ run, asks }) =>
    useTool(
      { kind: 'execute', rawInput: { command: run } },
      () => {
        const { status, stdout, stderr } = spawnSync('sh', ['-c', run], { encoding: 'utf8' });
        return { output: stdout + stderr, metadata: { exit: status } };
      },
      asks,
    ),
  tool: async ({ tool, input }) => {
    const { content } = await (mcp ??= await connectToTools()).callTool({ name: tool, arguments: input });
    await say(`${content[0].text}\n`);
  },
  cost: ({ cost }) =>
    update({ sessionUpdate: 'usage_update', used: 1, size: 9, cost: { amount: cost, currency: 'USD' } }),
  /** Starts a command in a process group of its own, notes both process ids, and never ends. */
  hang: ({ hang }) => {
    appendFileSync(
      hang,
      `${process.pid} ${spawn('sleep', ['300'], { detached: true, stdio: 'ignore' }).pid}\n`,
    );
    return new Promise(() => undefined);
  },
  crash: () => {
    console.error('out of credit');
    process.exit(7);
  },
};

const methods = {
  initialize: () => ({ protocolVersion: 1 }),
  'session/new': (params) => {
    ({ mcpServers } = params);
    return { sessionId };
  },
  'session/prompt': async ({ prompt: [{ text }] }) => {
    if (!script) {
      const context = JSON.parse(/^context: (.*)$/m.exec(text)[1]);
      script = (text.includes('(resumed)') && context.resumed) || context.prompts;
    }
    for (const step of script.shift() ?? []) await steps[Object.keys(step)[0]](step, text);
    const usage = { inputTokens: 70, cachedReadTokens: 20, outputTokens: 10, totalTokens: 100 };
    return { stopReason: 'end_turn', usage };
  },
};

createInterface({ input: process.stdin }).on('line', async (line) => {
  const { id, method, params, result, error } = JSON.parse(line);
  if (method in methods) send({ id, result: await methods[method](params) });
  else if (error) pending[id].reject(error);
  else if (result) pending[id].resolve(result);
});
