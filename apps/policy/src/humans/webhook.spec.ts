import { Webhook } from 'standardwebhooks';
import { call, elapse, START } from '#testing';
import { policy } from '../policy';
import { ask, cancel, delegate, given, givenWith } from '../testing/team';
import { callEnded, nextCallAt, retryAfterMs } from './announcements';
import { payloadOf } from './webhook-events';
import { signerFor } from './webhook-signature';

const HOUR_MS = 3_600_000;
const SETTINGS = { webhookUrl: 'http://127.0.0.1/hook', publicUrl: 'https://remit.example.com/' };
const pending = ({ bus }: ReturnType<typeof given>) => [...bus.state(policy).announcements.values()];

describe('a call that fails', () => {
  it('is tried at growing intervals for a day', () => {
    const story = givenWith(SETTINGS, ask('dev'));
    const { bus } = story;
    const waitsMs = [];
    for (let due; ([due] = pending(story)) && due && waitsMs.length < 100;) {
      waitsMs.push(Math.max(0, nextCallAt(due) - bus.now));
      story.after(elapse(waitsMs.at(-1)!));
      story.after(callEnded(due, { error: 'status 500' }, bus.now));
    }
    expect([waitsMs.slice(0, 4), waitsMs.at(-1)]).toEqual([[0, 500, 1500, 4500], HOUR_MS]);
    expect(Math.floor((bus.now - START) / HOUR_MS)).toBe(24);
  });

  it.each([
    ['120', 120_000],
    [new Date(START + 90_000).toUTCString(), 90_000],
    ['9'.repeat(400), 24 * HOUR_MS],
    ['soon', 500],
    [new Date(START - 90_000).toUTCString(), 500],
  ])('waits as Retry-After says (%#)', (header, waitMs) => {
    const story = givenWith(SETTINGS, ask('dev'));
    const failure = { error: 'status 429', retry_after_ms: retryAfterMs(header, START) };
    story.after(callEnded(pending(story)[0]!, failure, START));
    expect(nextCallAt(pending(story)[0]!) - START).toBe(waitMs);
  });
});

it('keeps nothing without a webhook', () => expect(pending(given(ask('dev')))).toEqual([]));

it('announces a question with its options, a budget warning, a pause, and the end of a task only if a human started it', async () => {
  const story = givenWith(
    SETTINGS,
    ask('dev', { question: 'Which <b>?', options: ['a', 'b'] }),
    delegate('t&1', 'human', 'dev'),
    delegate('t2', 'lead', 'dev', { budget: { usd: 1 } }),
    call('dev', 'reportUsage', { id: 't2', usd: 0.8 }),
    call('human', 'pause', { reason: 'Lunch' }),
    cancel('t&1', 'human', 'too late'),
    cancel('t2', 'lead'),
  );
  const { bus } = story;
  const queryContext = {
    state: bus.state(policy),
    config: bus.config,
    entry: async (at: number) => bus.entry(at),
  };
  expect(
    await Promise.all(
      pending(story).map(({ position }) => payloadOf(bus.entry(position), queryContext as never)),
    ),
  ).toMatchObject([
    { text: '[medium] dev asks: Which &lt;b&gt;?\nOptions: a | b\nhttps://remit.example.com/?escalation=r1' },
    { text: 'The task t2 has used 80% of its budget.\nhttps://remit.example.com/?task=t2' },
    { text: 'human paused the whole bus.\nReason: Lunch\nhttps://remit.example.com/' },
    {
      event: 'task.closed',
      link: 'https://remit.example.com/?task=t%261',
      task: { status: 'cancelled', reason: 'too late' },
    },
  ]);
});

describe('a signature', () => {
  const KEY = Buffer.from('a key of twenty-four b..').toString('base64');
  const raw = (secret: string) => new Webhook(Buffer.from(secret), { format: 'raw' });

  it.each([
    [`whsec_${KEY}`, new Webhook(`whsec_${KEY}`)],
    [KEY, new Webhook(KEY)],
    [KEY, raw(KEY)],
    ['not a sécret', raw('not a sécret')],
  ])('with the secret %s verifies with the official library', (secret, receiver) => {
    const body = '{"text":"ü"}';
    expect(receiver.verify(body, signerFor(secret)('r1', body))).toEqual({ text: 'ü' });
  });

  it.each(['whsec_', 'whsec_not base64!'])('is never made with the secret %s', (secret) =>
    expect(() => signerFor(secret)).toThrow('REMIT_WEBHOOK_SECRET'),
  );
});
