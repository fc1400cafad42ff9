import type { Action } from '#testing';
import { answer, eventsOf, givenWith, mailOf, queueIn, send } from '../testing/team';

const given = (...history: Action[]) => givenWith({ replyHops: 3 }, ...history);

/** Answers the latest message. */
const reply =
  (from: string, to: string, by: 'ref' | 'id' = 'ref'): Action =>
  (bus) => {
    const earlier = eventsOf(bus.events, 'message.accepted');
    return send(from, {
      type: 'message',
      id: `m${earlier.length}`,
      to,
      body: 'Thanks',
      in_reply_to: earlier.at(-1)?.[by],
    })(bus);
  };
const spent = [reply('lead', 'dev'), reply('dev', 'lead'), reply('lead', 'dev'), reply('dev', 'lead')];

describe('the hop budget', () => {
  it.each([
    ['ref', ['lead', 'dev']],
    ['id', ['lead', 'dev']],
    ['ref', ['lead', 'dev', 'tester']],
    ['id', ['lead', 'dev', 'tester']],
  ] as const)('stops replies by %s among %j, and asks a human', async (by, ring) => {
    const story = given();
    const delivered = [0, 1, 2, 3, 4].map(
      (i) =>
        mailOf(story.when(reply(ring[i % ring.length]!, ring[(i + 1) % ring.length]!, by)).events).length,
    );
    expect(delivered).toEqual([1, 1, 1, 1, 0]);
    expect(await queueIn(story)).toMatchObject([{ reason: 'reply_loop' }]);
  });

  it('delivers the held reply and starts again on continue', () => {
    const story = given(...spent, reply('lead', 'dev'));
    expect(mailOf(story.when(answer('continue')).events)).toEqual([
      'lead: escalation.answered',
      'dev: message',
    ]);
    expect(story.when(reply('dev', 'lead')).events).toMatchObject([{ hops: 1 }]);
  });

  it('drops it on stop', () =>
    expect(mailOf(given(...spent, reply('lead', 'dev')).when(answer('stop')).events)).toEqual([
      'lead: escalation.answered',
    ]));

  it('holds nothing that a human sends or is sent', () => {
    expect(mailOf(given(...spent).when(reply('human', 'dev')).events)).toEqual(['dev: message']);
    expect(mailOf(given(...spent).when(reply('lead', 'human')).events)).toEqual(['human: message']);
  });
});
