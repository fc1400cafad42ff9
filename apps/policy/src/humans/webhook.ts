import { Inject, Injectable } from '@nestjs/common';
import type { Leader, ServiceHost } from '#domain';
import { Host } from '#event-store';
import { stringifyJson } from '#protocol';
import { queryContextOf, Settings } from '#service';
import { repeat } from '#util';
import type { Announcement } from './state';
import type { PolicyState } from '../state';
import { callEnded, type CallFailure, nextCallAt, retryAfterMs } from './announcements';
import { payloadOf } from './webhook-events';
import { type Signer, signerFor } from './webhook-signature';

const TIMEOUT_MS = 10_000;
const CHECK_MS = 100;
const CALLS_AT_ONCE = 8;

async function post(
  url: string,
  headers: Record<string, string>,
  body: string,
  signal: AbortSignal,
): Promise<CallFailure | undefined> {
  const request: RequestInit = {
    method: 'POST',
    body,
    headers: { 'content-type': 'application/json', ...headers },
    // Only the address that the operator gave is ever called.
    redirect: 'manual',
    signal: AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]),
  };
  try {
    const response = await fetch(url, request);
    await response.body?.cancel();
    if (response.ok) return undefined;
    const retry_after_ms = retryAfterMs(response.headers.get('retry-after'), Date.now());
    return { error: `status ${response.status}`, retry_after_ms };
  } catch (error) {
    // Not the error's message: it may hold the address, which is often a secret.
    return { error: (error as Error).name === 'TimeoutError' ? 'timeout' : 'no connection' };
  }
}

function callWebhook(leader: Leader<PolicyState>, url: string, sign: Signer): void {
  const queryContext = queryContextOf(leader);
  const calling = new Set<string>();
  const report = (err: unknown): void => leader.logger.warn({ err }, 'the webhook was not called');

  const call = async ({ subject, position }: Announcement): Promise<CallFailure | undefined> => {
    const body = stringifyJson(await payloadOf(await queryContext.entry(position), queryContext));
    return post(url, sign(subject, body), body, leader.signal);
  };

  const announce = async (announcement: Announcement): Promise<void> => {
    const failure = await call(announcement).catch((error: unknown) => {
      report(error);
      return { error: 'the event could not be read' };
    });
    await leader.run(() => ({ events: [callEnded(announcement, failure, Date.now())], reply: undefined }));
  };

  const callDue = (): void => {
    const now = Date.now();
    const pending = [...leader.state.announcements.values()];
    // `Retry-After` speaks for the receiver, not for one call.
    if (pending.some(({ not_before = 0 }) => now < not_before)) return;
    for (const each of pending) {
      if (calling.size >= CALLS_AT_ONCE) return;
      if (calling.has(each.subject) || now < nextCallAt(each)) continue;
      calling.add(each.subject);
      announce(each)
        .catch(report)
        .finally(() => calling.delete(each.subject));
    }
  };
  void repeat(CHECK_MS, leader.signal, callDue, report);
}

/** Posts each announced event to the operator's webhook, at least once, while this replica leads. */
@Injectable()
export class Webhook {
  constructor(
    @Inject(Settings) { webhookUrl, webhookSecret }: Settings,
    @Inject(Host) host: ServiceHost<PolicyState>,
  ) {
    if (!webhookUrl || !webhookSecret) return;
    // Made here, so that a bad secret stops the start and not an election.
    const sign = signerFor(webhookSecret);
    host.onElected((leader) => callWebhook(leader, webhookUrl, sign));
  }
}
