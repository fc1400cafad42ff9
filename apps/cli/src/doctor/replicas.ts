import type { NatsConnection } from 'nats';
import { ACCOUNTS, STREAMS } from '#protocol/names';
import { askNodes } from '#service/integrity/server-settings';

/** A read is answered by any sound replica, so only the nodes' own counts show that one has lost messages. */
export async function compareReplicas(system: NatsConnection, replicas: number): Promise<string[]> {
  const nodes = await askNodes(system, replicas, { account: ACCOUNTS.bus, streams: true });
  const copies = nodes.flatMap(({ server, data }) =>
    (data?.account_details?.[0]?.stream_detail ?? [])
      .filter(({ name }) => name === STREAMS.events)
      .map(({ state }) => ({ node: server.name, absent: state.last_seq - state.messages })),
  );
  const fewest = Math.min(...copies.map(({ absent }) => absent));
  return copies
    .filter(({ absent }) => absent > fewest)
    .map(
      ({ node, absent }) => `The NATS node ${node} lacks ${absent - fewest} messages that another node has.`,
    );
}
