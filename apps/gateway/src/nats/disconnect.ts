import { type Msg, type NatsConnection, RequestStrategy } from 'nats';
import { pause } from '#util';

interface Connections {
  server: { id: string };
  data?: { connections?: { cid: number; start: string }[] };
}

/** No one knows how many of a cluster will answer. The caller waits for the quick ones, and the slow are still heard. */
const QUICK_MS = 50;
const SLOW_MS = 3000;

/** Closes an identity's NATS connections on every server: all of them, or those made up to a time. */
export async function kick(system: NatsConnection, agent: string, madeBy = Infinity): Promise<void> {
  const kicks: Promise<unknown>[] = [];
  const kickListed = (reply: Msg): void => {
    const { server, data } = reply.json<Connections>();
    for (const { cid, start } of data?.connections ?? []) {
      if (Date.parse(start) > madeBy) continue;
      const kicking = system.request(`$SYS.REQ.SERVER.${server.id}.KICK`, JSON.stringify({ cid }));
      // The failure is the caller's below, unless it has stopped waiting.
      kicking.catch(() => undefined);
      kicks.push(kicking);
    }
  };
  const query = JSON.stringify({ user: agent, auth: true, limit: 100_000 });
  const timeoutMs = { strategy: RequestStrategy.Timer, maxWait: SLOW_MS };
  const replies = await system.requestMany('$SYS.REQ.SERVER.PING.CONNZ', query, timeoutMs);
  await new Promise<void>((heard, failed) => {
    const listen = async (): Promise<void> => {
      for await (const reply of replies) {
        kickListed(reply);
        heard();
      }
      failed(new Error('No NATS server listed its connections.'));
    };
    listen().catch(failed);
  });
  if (system.info?.cluster !== undefined) await pause(QUICK_MS);
  await Promise.all(kicks);
}
