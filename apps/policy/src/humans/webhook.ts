import { createHmac } from 'node:crypto';
import { Inject, Injectable } from '@nestjs/common';
import { bodyOf, type EventOf, iso, type Leader, type QueryContext, type ServiceHost } from '#domain';
import { Host } from '#event-store';
import { repeat } from '#util';
import { shorten, stringifyJson } from '#protocol';
import { queryContextOf, Settings } from '#service';
import type { Announcement, PolicyState } from '../state';
import { callEnded, nextCallAt } from './announcements';
import { viewEscalation } from './queue';

const TIMEOUT_MS = 10_000;
const CHECK_MS = 100;
const CALLS_AT_ONCE = 8;
const TEXT_LENGTH = 1000;

/** Escapes `<…>`, which chat tools would read as a mention or a link. */
const forChat = (text: string): string =>
  shorten(text, TEXT_LENGTH).replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');

async function payloadOf(
  queryContext: QueryContext<PolicyState>,
  { subject, position }: Announcement,
): Promise<object> {
  const { state, config } = queryContext;
  const entry = await queryContext.entry(position);
  const payload = { event: entry.event.type, at: iso(entry.at), url: config.publicUrl };
  const row = state.escalations.get(subject) ?? (await state.closedEscalations.load(subject));
  if (row) {
    const escalation = await viewEscalation(queryContext, row);
    return {
      ...payload,
      text: forChat(`[${escalation.urgency}] ${escalation.from} asks: ${escalation.question}`),
      escalation,
    };
  }
  const { agent, contract_id, task_id } = entry.event as EventOf<'approval.requested'>;
  const { commands, rationale } = bodyOf<{ commands: string[]; rationale: string }>(entry);
  const approval = { approval_id: subject, agent, contract_id, task_id, commands, rationale };
  return {
    ...payload,
    text: forChat(`${agent} asks for approval of ${commands.length} command(s): ${rationale}`),
    approval,
  };
}

/** Signed as the Standard Webhooks specification says, so that its libraries can check it. Returns what went wrong. */
async function post(
  url: string,
  secret: string,
  id: string,
  body: string,
  signal: AbortSignal,
): Promise<string | undefined> {
  const timestamp = String(Math.floor(Date.now() / 1000));
  const key = secret.startsWith('whsec_') ? Buffer.from(secret.slice('whsec_'.length), 'base64') : secret;
  const signature = createHmac('sha256', key).update(`${id}.${timestamp}.${body}`).digest('base64');
  const request: RequestInit = {
    method: 'POST',
    body,
    headers: {
      'content-type': 'application/json',
      'webhook-id': id,
      'webhook-timestamp': timestamp,
      'webhook-signature': `v1,${signature}`,
    },
    // Only the address that the operator gave is ever called.
    redirect: 'manual',
    signal: AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]),
  };
  try {
    const response = await fetch(url, request);
    await response.body?.cancel();
    return response.ok ? undefined : `status ${response.status}`;
  } catch (error) {
    // Not the error's message: it may hold the address, which is often a secret.
    return (error as Error).name === 'TimeoutError' ? 'timeout' : 'no connection';
  }
}

function callWebhook(leader: Leader<PolicyState>, url: string, secret: string): void {
  const queryContext = queryContextOf(leader);
  const calling = new Set<string>();
  const report = (err: unknown): void => leader.logger.warn({ err }, 'the webhook was not called');

  const announce = async (announcement: Announcement): Promise<void> => {
    const body = stringifyJson(await payloadOf(queryContext, announcement));
    const error = await post(url, secret, announcement.subject, body, leader.signal);
    await leader.run(() => ({ events: [callEnded(announcement, error)], reply: undefined }));
  };

  const callDue = (): void => {
    for (const each of leader.state.announcements.values()) {
      if (calling.size >= CALLS_AT_ONCE) return;
      if (calling.has(each.subject) || Date.now() < nextCallAt(each)) continue;
      calling.add(each.subject);
      announce(each)
        .catch(report)
        .finally(() => calling.delete(each.subject));
    }
  };
  void repeat(CHECK_MS, leader.signal, callDue, report);
}

/** Tells the operator's webhook of each new escalation and approval, at least once, while this replica leads. */
@Injectable()
export class Webhook {
  constructor(
    @Inject(Settings) { webhookUrl, webhookSecret }: Settings,
    @Inject(Host) host: ServiceHost<PolicyState>,
  ) {
    if (webhookUrl && webhookSecret)
      host.onElected((leader) => callWebhook(leader, webhookUrl, webhookSecret));
  }
}
