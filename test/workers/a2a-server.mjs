// An A2A server on the official library. It prints its URL, then a line for each task that it starts or cancels.
import { randomUUID } from 'node:crypto';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { AgentCard, Task, TaskArtifactUpdateEvent, TaskStatusUpdateEvent } from '@a2a-js/sdk';
import {
  AgentEvent,
  DefaultRequestHandler,
  InMemoryTaskStore,
  JsonRpcTransportHandler,
  ServerCallContext,
} from '@a2a-js/sdk/server';

const streaming = process.argv[2] === 'streaming';
const contexts = new Map();
let release;
const released = new Promise((resolve) => (release = resolve));

function setState(events, taskId, state, text) {
  const message = text && { messageId: randomUUID(), role: 'ROLE_AGENT', parts: [{ text }] };
  const update = {
    taskId,
    contextId: contexts.get(taskId),
    status: { state: `TASK_STATE_${state}`, message },
  };
  events.publish(AgentEvent.statusUpdate(TaskStatusUpdateEvent.fromJSON(update)));
}

const executor = {
  async execute({ taskId, contextId, userMessage, task }, events) {
    const text = userMessage.parts[0].content.value;
    const goal = /^goal: (.*)$/m.exec(text)?.[1];
    contexts.set(taskId, contextId);
    if (!task) console.log(`started ${goal}`);
    events.publish(
      AgentEvent.task(
        task ?? Task.fromJSON({ id: taskId, contextId, status: { state: 'TASK_STATE_SUBMITTED' } }),
      ),
    );
    setState(events, taskId, 'WORKING', 'Thinking');
    if (goal === 'Ask') return setState(events, taskId, 'INPUT_REQUIRED', 'Which city?');
    if (goal === 'Refuse') return setState(events, taskId, 'REJECTED', 'Not my field.');
    if (goal === 'Hang') await new Promise(() => undefined);
    if (goal === 'Wait') await released;
    for (const [at, part] of ['Sunny in ', goal ?? text].entries()) {
      const update = {
        taskId,
        contextId,
        append: at > 0,
        artifact: { artifactId: 'answer', parts: [{ text: part }] },
      };
      events.publish(AgentEvent.artifactUpdate(TaskArtifactUpdateEvent.fromJSON(update)));
    }
    setState(events, taskId, 'COMPLETED');
  },
  async cancelTask(taskId, events) {
    console.log('cancelled');
    setState(events, taskId, 'CANCELED');
  },
};

let card, transport;
const server = createServer(async (request, response) => {
  if (request.url === '/release') return response.end(release());
  if (request.headers.authorization !== 'Bearer remote-token') return response.writeHead(401).end();
  if (request.method === 'GET') return response.end(JSON.stringify(card));
  const answer = await transport.handle(
    await json(request),
    new ServerCallContext({ requestedVersion: '1.0' }),
  );
  if (!(Symbol.asyncIterator in answer)) return response.end(JSON.stringify(answer));
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  for await (const event of answer) response.write(`data: ${JSON.stringify(event)}\n\n`);
  response.end();
}).listen(0, '127.0.0.1', () => {
  const url = `http://127.0.0.1:${server.address().port}/`;
  const supportedInterfaces = [{ url, protocolBinding: 'JSONRPC', protocolVersion: '1.0' }];
  card = { name: 'weather', version: '1', supportedInterfaces, capabilities: { streaming } };
  transport = new JsonRpcTransportHandler(
    new DefaultRequestHandler(AgentCard.fromJSON(card), new InMemoryTaskStore(), executor),
  );
  console.log(url);
});
process.stdin.on('end', () => process.exit()).resume();
