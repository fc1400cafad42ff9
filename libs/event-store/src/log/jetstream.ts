import type { JetStreamManager, NatsConnection, NatsError, StoredMsg } from 'nats';

export const REQUEST_TIMEOUT_MS = 2000;

export const jetStreamCode = (error: unknown): number | undefined => (error as NatsError).api_error?.err_code;
export const STREAM_NOT_FOUND = 10059;
export const MESSAGE_NOT_FOUND = 10037;
/** The account's limit, the server's, and the stream's or the disk's. */
export const OUT_OF_STORAGE = [10002, 10023, 10077];

/** For a `catch`: gives undefined where the stream or the message does not exist. */
export function ifAbsent(error: unknown): undefined {
  if (![STREAM_NOT_FOUND, MESSAGE_NOT_FOUND].includes(jetStreamCode(error) ?? 0)) throw error;
}

/** A stored message as NATS sends it, with `hdrs` and `data` in base64. */
export interface EncodedMessage {
  seq: number;
  subject: string;
  time: string;
  hdrs?: string;
  data?: string;
}

/** For large messages, since the client's own `getMessage` decodes base64 a character at a time. */
export async function readEncoded(
  nats: NatsConnection,
  stream: string,
  query: object,
  timeout = REQUEST_TIMEOUT_MS,
): Promise<EncodedMessage> {
  const reply = await nats.request(`$JS.API.STREAM.MSG.GET.${stream}`, JSON.stringify(query), { timeout });
  const { message, error } = reply.json<{ message: EncodedMessage; error?: { description: string } }>();
  if (error) throw Object.assign(new Error(error.description), { api_error: error });
  return message;
}

/** The oldest message on a subject. */
export function readFirst(
  { streams }: JetStreamManager,
  stream: string,
  subject: string,
): Promise<StoredMsg | undefined> {
  const query = { seq: 1, next_by_subj: subject };
  return streams.getMessage(stream, query).catch(ifAbsent);
}

/** Deletes a subject's messages and overwrites them on disk. A purge would leave their bytes in NATS's files. */
export async function overwriteSubject(
  manager: JetStreamManager,
  stream: string,
  subject: string,
): Promise<void> {
  for (let message; (message = await readFirst(manager, stream, subject));)
    await manager.streams.deleteMessage(stream, message.seq, true);
}

export const lastTokenOf = (subject: string): string => subject.slice(subject.lastIndexOf('.') + 1);
