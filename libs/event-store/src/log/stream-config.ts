import { DiscardPolicy, type StreamConfig } from 'nats';
import { STREAMS, SUBJECTS } from '#protocol/names';

/** The settings of the stream EVENTS, but for its metadata. */
export const eventStreamConfig = (replicas: number): Partial<StreamConfig> => ({
  name: STREAMS.events,
  subjects: [SUBJECTS.events('>')],
  republish: { src: SUBJECTS.events('>'), dest: SUBJECTS.tail },
  num_replicas: replicas,
  discard: DiscardPolicy.New,
  // Erasure deletes and retention purges. NATS's permissions keep both to the policy service.
  deny_delete: false,
  deny_purge: false,
  allow_direct: true,
});

/** The log's first message. Those before it were removed by retention, which notes that here before it purges. */
export const firstSequenceOf = ({ metadata }: StreamConfig): number =>
  Number(metadata?.remit_first_sequence ?? 1);
