import { DiscardPolicy, headers, type JetStreamManager } from 'nats';
import { unavailable } from '#protocol/errors';
import { STREAMS, SUBJECTS } from '#protocol/names';
import { ifAbsent, overwriteSubject } from './jetstream';

const PART_BYTES = 1024 * 1024;

function unreachable({ message }: Error): never {
  throw unavailable(`The stream ${STREAMS.base} cannot be read (${message}).`);
}

/**
 * The stream BASE: what must outlive the messages that retention removes, as named blobs. Unlike a snapshot,
 * none of it can be rebuilt, so it is a part of the log and of every backup.
 */
export class BaseStore {
  constructor(private readonly manager: JetStreamManager) {}

  /** A blob is in use only once a later event says so, so one that a crash left half written is never read. */
  async put(name: string, data: Uint8Array): Promise<void> {
    await this.remove(name);
    let last = 0;
    for (let start = 0; start < data.length; start += PART_BYTES) {
      const fields = headers();
      fields.set('Nats-Expected-Last-Subject-Sequence', String(last));
      const part = data.subarray(start, start + PART_BYTES);
      last = (await this.manager.jetstream().publish(SUBJECTS.base(name), part, { headers: fields })).seq;
    }
  }

  async get(name: string): Promise<Buffer> {
    const parts: Uint8Array[] = [];
    for (let seq = 1; ;) {
      const query = { seq, next_by_subj: SUBJECTS.base(name) };
      const part = await this.manager.streams
        .getMessage(STREAMS.base, query)
        .catch(ifAbsent)
        .catch(unreachable);
      if (!part) break;
      parts.push(part.data);
      seq = part.seq + 1;
    }
    if (parts.length === 0) throw new Error(`The stream ${STREAMS.base} lacks ${name}.`);
    return Buffer.concat(parts);
  }

  /** The names that a NATS pattern such as `tree.*` matches. */
  async names(pattern: string): Promise<string[]> {
    const filter = { subjects_filter: SUBJECTS.base(pattern) };
    const info = await this.manager.streams.info(STREAMS.base, filter).catch(ifAbsent).catch(unreachable);
    return Object.keys(info?.state.subjects ?? {}).map((subject) => subject.slice(SUBJECTS.base('').length));
  }

  remove(name: string): Promise<void> {
    return overwriteSubject(this.manager, STREAMS.base, SUBJECTS.base(name));
  }

  /** Removes the state from before any message but `first`, which includes that of a trim that was given up. */
  async removeAllBut(first: number): Promise<void> {
    for (const name of await this.names(baseName('*', '*')))
      if (!name.startsWith(baseName(first, ''))) await this.remove(name);
  }

  async create(replicas: number): Promise<void> {
    const { streams } = this.manager;
    if (await streams.info(STREAMS.base).catch(ifAbsent)) return;
    const subjects = [SUBJECTS.base('>')];
    await streams.add({ name: STREAMS.base, subjects, num_replicas: replicas, discard: DiscardPolicy.New });
  }
}

/** Names a part of the state just before the message `first`. It is removed once the log starts later. */
export const baseName = (first: number | '*', part: string): string => `before.${first}.${part}`;
