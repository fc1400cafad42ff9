import { type Action, elapse, START } from '#testing';
import { createSigner, generateKeyPair } from '#protocol';
import { policy } from '../policy';
import { ack, change, given, givenWith, mailOf, MINUTE, revoke } from '../testing/team';
import { cursorOf, type Dropped, takeFromBox } from './dropped';

const HELLO = JSON.stringify({ type: 'message', id: 'm', from: 'lead', to: 'dev', body: 'hi' });
const ANONYMOUS = JSON.stringify({ type: 'message', to: 'dev', body: 'hi' });

const drop =
  (sequence: number, text: string, more: Partial<Dropped> = {}): Action =>
  (bus) => {
    const step = takeFromBox(
      bus.state(policy),
      { sequence, at: START, agent: 'lead', data: Buffer.from(text), ...more },
      false,
    );
    return bus.decide(policy, (state, context) => step.decide(state, context));
  };

describe('mail from the drop box', () => {
  it('is accepted once, however often it is read', () => {
    const story = given();
    expect(story.when(drop(5, ANONYMOUS)).events).toMatchObject([
      { type: 'message.accepted', drop_sequence: 5 },
    ]);
    story.when(drop(5, ANONYMOUS)).thenEvents();
  });

  it('is skipped in silence as a duplicate', () =>
    given(drop(1, HELLO))
      .when(drop(2, HELLO))
      .thenEvents({ type: 'dropbox.skipped', agent: 'lead', drop_sequence: 2, code: 'DUPLICATE' }));

  it.each([
    ['INVALID_MESSAGE', '{"type":', undefined],
    ['SENDER_MISMATCH', HELLO.replace('lead', 'judge'), 'm'],
    ['UNKNOWN_RECIPIENT', HELLO.replace('dev', 'nobody'), 'm'],
  ])('is refused with %s in a notice, and holds up nothing', (code, text, id) => {
    const { events, bus } = given().when(drop(1, text));
    const notice = JSON.parse(events[1]!.body!.text);
    expect(mailOf(events)).toEqual(['lead: message.refused']);
    expect([notice.error.code, notice.message_id, cursorOf(bus.state(policy), 'lead')]).toEqual([
      code,
      id,
      1,
    ]);
  });

  it('must be signed by an agent that has a key', () => {
    const { publicKey, privateKey } = generateKeyPair();
    const story = given(change('lead', { public_key: publicKey }));
    expect(story.when(drop(1, HELLO)).events[0]).toMatchObject({ code: 'BAD_SIGNATURE' });
    expect(story.when(drop(2, HELLO, { signature: createSigner(privateKey)(HELLO) })).events).toMatchObject([
      { auth: 'signature' },
    ]);
  });

  it('is not taken from a revoked sender', () =>
    given(revoke('lead'))
      .when(drop(1, HELLO))
      .thenEvents({ type: 'dropbox.skipped', agent: 'lead', drop_sequence: 1, code: 'UNAUTHENTICATED' }));

  it('waits for the rate limit, and gets the rate that an outage left unused', () => {
    const story = givenWith(
      { rateLimit: 1 },
      elapse(2.5 * MINUTE),
      ...[1, 2, 3].map((n) => drop(n, ANONYMOUS)),
    );
    expect(story.when(drop(4, ANONYMOUS)).refusal).toMatchObject({
      code: 'RATE_LIMITED',
      retry_after_ms: 30_000,
    });
    story.after(elapse(30_000)).when(drop(4, ANONYMOUS)).thenTypes('message.accepted');
    story.when(drop(5, ANONYMOUS)).thenRefused('RATE_LIMITED');
  });

  it.each<[string, object, Action]>([
    ['RATE_LIMITED', { dailyBytes: 100 }, elapse(24 * 60 * MINUTE)],
    ['INBOX_FULL', { inboxLimit: 1 }, ack('dev')],
  ])('waits on %s with %j', (code: any, settings, relief) => {
    const story = givenWith(settings, drop(1, ANONYMOUS));
    story.when(drop(2, ANONYMOUS)).thenRefused(code);
    story.after(relief).when(drop(2, ANONYMOUS)).thenTypes('message.accepted');
  });

  it('waits while the disk is full, even to be refused', () => {
    for (const text of [HELLO, '{'])
      given((bus) => (bus.storageFull = true))
        .when(drop(1, text))
        .thenRefused('STORAGE_FULL');
  });

  it("is not passed over by another sender's later mail", () =>
    given(drop(9, ANONYMOUS, { agent: 'judge' }))
      .when(drop(1, ANONYMOUS))
      .thenTypes('message.accepted'));

  it('is only counted in a flood of refusals', () => {
    const ending = given(...Array.from({ length: 1000 }, (_, i) => drop(i + 1, '{'))).when(drop(1001, '{'));
    ending.thenEvents();
    ending.thenReply({ agent: 'lead', sequence: 1001, code: 'INVALID_MESSAGE' });
  });
});
