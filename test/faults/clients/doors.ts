import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect as connectNats, headers, type MsgHdrs, type NatsConnection } from 'nats';
import { eventually } from '#launcher';
import {
  createSigner,
  inboxPrefix,
  type OperationName,
  operations,
  type Output,
  type Params,
  RemitError,
  SUBJECTS,
} from '#protocol';
import { type Agent, connect } from '#sdk';
import type { CallOptions } from '#protocol/calls';

export interface Addresses {
  url: string;
  natsUrls: string[];
}

export interface Identity {
  id: string;
  token: string;
  privateKey?: string;
}

/** A way in to the bus. A call ends with a result, or with a refusal that is known to be final. */
export interface Door {
  readonly agent: string;
  call<Name extends OperationName>(
    operation: Name,
    params: Params<Name>,
    options?: CallOptions,
  ): Promise<Output<Name>>;
  /** The calls that are still trying then fail. */
  close(): Promise<void>;
}

interface Request {
  operation: OperationName;
  text: string;
  headers: Record<string, string>;
  timeoutMs: number;
}

/** Short, so that a request lost with a process costs little, and so that retries race their own first tries. */
const FIRST_TIMEOUT_MS = 600;
const MAX_TIMEOUT_MS = 4000;
/** A page of an export takes thousands of reads. */
const PAGE_MS = 30_000;
const RETRY_MS = 50;
const STRANDED_MS = 7000;

/** Calls as the docs tell a client to: the same bytes and key again, until there is an answer. */
export function retrying(
  { id, privateKey }: Identity,
  attempt: (request: Request) => Promise<unknown>,
  hangUp?: () => Promise<void>,
): Door {
  const sign = privateKey === undefined ? undefined : createSigner(privateKey);
  let closed = false;
  return {
    agent: id,
    async call(operation, params, { idempotencyKey = randomUUID() } = {}) {
      const text = JSON.stringify(params);
      const headers: Record<string, string> =
        operation === 'send' ? {} : { 'Idempotency-Key': idempotencyKey };
      if (sign && 'signed' in operations[operation]) headers['Remit-Signature'] = sign(text);
      const waitMs = operation === 'exportAudit' ? PAGE_MS : ((params as { wait?: number }).wait ?? 0) * 1000;
      for (let tries = 0; !closed; tries++) {
        const timeoutMs = waitMs + Math.min(MAX_TIMEOUT_MS, FIRST_TIMEOUT_MS + 100 * tries);
        const answer = (await attempt({ operation, text, headers, timeoutMs }).catch(() => undefined)) as
          { error?: RemitError } | undefined;
        if (answer && !answer.error) return answer as never;
        const code = answer?.error?.code ?? 'UNAVAILABLE';
        // An earlier try may yet be accepted, so a full store settles only a first try of a send.
        const isFinal =
          code === 'STORAGE_FULL' ? operation === 'send' && tries === 0 : code !== 'UNAVAILABLE';
        if (isFinal) throw RemitError.from(answer?.error as RemitError);
        await sleep(RETRY_MS);
      }
      throw new RemitError('UNAVAILABLE', 'The door was closed.');
    },
    async close() {
      closed = true;
      await hangUp?.();
    },
  };
}

export function httpDoor({ url }: Addresses, identity: Identity): Door {
  return retrying(identity, async ({ operation, text, headers, timeoutMs }) => {
    const response = await fetch(`${url}/api/v1/call/${operation}`, {
      method: 'POST',
      headers: { ...headers, authorization: `Bearer ${identity.token}` },
      body: text,
      signal: AbortSignal.timeout(timeoutMs),
    });
    return response.json();
  });
}

const logIn = ({ natsUrls }: Addresses, { id, token }: Identity): Promise<NatsConnection> =>
  eventually(() =>
    connectNats({
      servers: natsUrls,
      user: id,
      pass: token,
      inboxPrefix: inboxPrefix(id),
      maxReconnectAttempts: -1,
      reconnectTimeWait: 250,
      ignoreAuthErrorAbort: true,
      timeout: 2000,
      pingInterval: 1000,
      maxPingOut: 2,
    }),
  );

function natsHeaders(fields: Request['headers']): MsgHdrs | undefined {
  const all = headers();
  for (const [name, value] of Object.entries(fields)) all.set(name, value);
  return all.keys().length > 0 ? all : undefined;
}

/** A node that is cut off from the others still answers pings, so a client that hears nothing else moves on. */
async function overNats(
  addresses: Addresses,
  identity: Identity,
  attempt: (
    nats: NatsConnection,
    text: string,
    options: { timeout: number; headers?: MsgHdrs },
    operation: string,
  ) => Promise<unknown>,
): Promise<Door> {
  const nats = await logIn(addresses, identity);
  let failingSince: number | undefined;
  const watched = async ({ operation, text, headers, timeoutMs: timeout }: Request): Promise<unknown> => {
    try {
      const answer = await attempt(nats, text, { timeout, headers: natsHeaders(headers) }, operation);
      failingSince = undefined;
      return answer;
    } catch (error) {
      if (performance.now() - (failingSince ??= performance.now()) < STRANDED_MS) throw error;
      failingSince = undefined;
      return nats.reconnect();
    }
  };
  return retrying(identity, watched, () => nats.close());
}

export const natsDoor = (addresses: Addresses, identity: Identity): Promise<Door> =>
  overNats(addresses, identity, async (nats, text, options, operation) =>
    (await nats.request(SUBJECTS.api(identity.id, operation), text, options)).json(),
  );

/** It takes only `send`, whose result has no `ref`. */
export const dropBoxDoor = (addresses: Addresses, identity: Identity): Promise<Door> =>
  overNats(addresses, identity, async (nats, text, options) => {
    const { seq } = await nats.jetstream().publish(SUBJECTS.dropBox(identity.id), text, options);
    return seq > 0 ? {} : undefined;
  });

/** The SDK does its own signing and retrying. */
export async function sdkDoor({ url }: Addresses, identity: Identity): Promise<Door & { sdk: Agent }> {
  const sdk = await eventually(() => connect({ url, ...identity, onError: () => undefined }));
  return {
    agent: identity.id,
    sdk,
    call: (operation, params, options) => sdk.call(operation, params, options),
    close: () => sdk.close({ drainMs: 0 }),
  };
}

export const DOOR_NAMES = ['sdk', 'http', 'nats', 'dropbox', 'mcp'] as const;
export type DoorName = (typeof DOOR_NAMES)[number];
