// Each peer starts its own servers and returns `roundTrip(id, task)`, which resolves to the result.
// All of them sync to disk before they answer, as Remit does.
import { fork, spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';

const HOST = '127.0.0.1';
/** One BullMQ worker with all of the concurrency is less than half as fast. */
const BULLMQ_WORKERS = 16;

const endWithUs = (child) => process.on('exit', () => child.kill('SIGKILL'));

async function startServer({ file, env }, args, readyText) {
  const child = spawn(file, args, { env: { ...process.env, ...env } });
  endWithUs(child);
  await new Promise((resolve, reject) => {
    for (const output of [child.stdout, child.stderr])
      output.on('data', (text) => text.includes(readyText) && resolve());
    child.on('exit', (code) => reject(new Error(`${file} exited with ${code}`)));
  });
}

/** The official A2A SDK at both ends, with its SQLite task store. In A2A the worker is the server. */
async function a2aSqlite({ dir, port, nodeFlags }) {
  const server = fork(new URL('a2a-server.mjs', import.meta.url), [String(port), join(dir, 'tasks.db')], {
    execArgv: nodeFlags,
  });
  endWithUs(server);
  await once(server, 'message');
  const { SendMessageRequest } = await import('@a2a-js/sdk');
  const { ClientFactory } = await import('@a2a-js/sdk/client');
  const client = await new ClientFactory().createFromUrl(`http://${HOST}:${port}/`);
  return async (messageId, text) => {
    const message = { messageId, role: 'ROLE_USER', parts: [{ text }] };
    const task = await client.sendMessage(
      SendMessageRequest.fromJSON({ message, configuration: { historyLength: 0 } }),
    );
    return task.artifacts[0].parts[0].content.value;
  };
}

/** Bare JetStream, with a durable consumer for each agent. */
async function jetstream({ dir, port, programs, work, replies }) {
  const { connect } = await import('nats');
  const config = { listen: `${HOST}:${port}`, jetstream: { store_dir: dir, sync_interval: 'always' } };
  writeFileSync(join(dir, 'nats.conf'), JSON.stringify(config));
  await startServer(programs.nats, ['--config', join(dir, 'nats.conf')], 'Server is ready');

  const enrol = async (name, handle) => {
    const connection = await connect({ servers: config.listen, noAsyncTraces: true });
    const { streams, consumers } = await connection.jetstreamManager();
    await streams.add({ name: 'MAIL', subjects: ['mail.*'] });
    const window = 2048;
    await consumers.add('MAIL', {
      durable_name: name,
      filter_subject: `mail.${name}`,
      ack_policy: 'explicit',
      max_ack_pending: window,
    });
    const js = connection.jetstream();
    const callback = (message) => Promise.resolve(handle(message.string(), js)).then(() => message.ack());
    await (await js.consumers.get('MAIL', name)).consume({ max_messages: window, callback });
    return js;
  };
  await enrol('worker', (task, js) => js.publish('mail.lead', work(task)));
  const lead = await enrol('lead', (result) => replies.arrive(result));
  return (id, task) => replies.expect(id, lead.publish('mail.worker', task));
}

async function bullmq({ dir, port, programs, work, replies, inFlight, workerCount = BULLMQ_WORKERS }) {
  const { Queue, QueueEvents, Worker } = await import('bullmq');
  const options = { bind: HOST, port, dir, appendonly: 'yes', appendfsync: 'always', save: '' };
  const args = Object.entries(options).flatMap(([name, value]) => [`--${name}`, String(value)]);
  await startServer(programs.redis, args, 'Ready to accept');

  const connection = { host: HOST, port, maxRetriesPerRequest: null };
  const concurrency = Math.ceil(inFlight / workerCount);
  const queue = new Queue('work', { connection });
  const events = new QueueEvents('work', { connection, lastEventId: '0' });
  events.on('completed', ({ returnvalue }) => replies.arrive(returnvalue));
  const workers = Array.from(
    { length: workerCount },
    () => new Worker('work', async ({ data }) => work(data), { connection, concurrency }),
  );
  for (const part of [queue, events, ...workers]) await part.waitUntilReady();
  return (id, task) => replies.expect(id, queue.add('task', task, { jobId: id, removeOnComplete: true }));
}

export const peers = { 'a2a-sqlite': a2aSqlite, jetstream, bullmq };
