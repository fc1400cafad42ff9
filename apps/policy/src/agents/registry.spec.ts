import { hash } from 'node:crypto';
import { type Command, type Decide, tokenExpiry } from '#domain';
import { type Action, InMemoryBus, call, elapse, registered, START } from '#testing';
import { policy } from '../policy';
import type { PolicyState } from '../state';
import { ack, change, delegate, given, revoke, send } from '../testing/team';
import { registerFirstAdmin } from './registry';

const NEW_TOKEN = hash('sha256', 'new');
const HELLO = { type: 'message', to: 'lead', body: 'hi' };

/** The gateway adds the hash of the token that it made. */
const withToken =
  (operation: 'registerAgent' | 'putAgent' | 'rotateToken', input: object, by = 'admin'): Action =>
  (bus) => {
    const command: Command = {
      operation,
      caller: bus.caller(by),
      input: { new_token_sha256: NEW_TOKEN, ...input },
    };
    const decide = policy.commands![operation] as Decide<PolicyState, unknown, unknown>;
    return bus.decide(policy, (state, context) => decide(state, command, context));
  };

describe('the registry', () => {
  it('registers an agent of trust 1 that needs contracts', () =>
    given()
      .when(withToken('registerAgent', { id: 'new' }))
      .thenEvents(registered('new')));

  it('never uses an id twice', () => {
    given()
      .when(withToken('registerAgent', { id: 'dev' }))
      .thenRefused('AGENT_EXISTS');
    for (const operation of ['registerAgent', 'putAgent', 'rotateToken'] as const)
      given(revoke('dev'))
        .when(withToken(operation, { id: 'dev' }))
        .thenRefused('AGENT_EXISTS', 'revoked');
  });

  it.each(['dev', 'human', 'auditor'])('lets %s change no trust', (who) =>
    given()
      .when(call(who, 'updateAgent', { id: 'dev', trust_level: 2 }))
      .thenRefused('FORBIDDEN'),
  );

  it.each([
    ['a rotation', withToken('rotateToken', { id: 'dev' })],
    ['a revocation', revoke('dev')],
    ['being disabled', change('dev', { disabled: true })],
    ['a new role', change('dev', { role: 'human' })],
  ])('refuses credentials that were checked before %s', (_, action) => {
    const story = given();
    const checked = story.bus.caller('dev');
    story
      .after(action)
      .when(call(checked, 'send', HELLO))
      .thenRefused('UNAUTHENTICATED');
  });

  it('lets a disabled agent back in', () =>
    given(change('dev', { disabled: true }), change('dev', { disabled: false }))
      .when(send('dev', HELLO))
      .thenTypes('message.accepted'));

  it('makes a PUT exact and idempotent', () => {
    const put = withToken('putAgent', { id: 'dev', token_sha256: NEW_TOKEN, channels: ['news'] });
    const story = given(call('dev', 'joinChannel', { name: 'old', agent: 'dev' }));
    expect(story.when(put).reply).toMatchObject({
      change: 'updated',
      agent: { trust_level: 1, channels: ['news'] },
    });
    story.when(put).thenEvents();
  });

  it('gives no two identities one token', () =>
    given()
      .when(withToken('putAgent', { id: 'dev', token_sha256: hash('sha256', 'lead') }))
      .thenRefused('INVALID_REQUEST'));

  it('does not bring a replaced token back', () =>
    given(withToken('rotateToken', { id: 'dev' }))
      .when(withToken('putAgent', { id: 'dev', token_sha256: hash('sha256', 'dev') }))
      .thenRefused('INVALID_REQUEST', 'once had'));

  it('keeps one admin', () => {
    for (const action of [
      revoke('admin'),
      change('admin', { disabled: true }),
      change('admin', { role: 'agent' }),
    ])
      given().when(action).thenRefused('FORBIDDEN', 'only admin');
    given(change('lead', { role: 'admin' }))
      .when(revoke('admin'))
      .thenTypes('agent.revoked');
  });

  it('makes the first admin only once', () => {
    const bus = new InMemoryBus([policy]);
    const start = () => bus.given(registerFirstAdmin(bus.state(policy), NEW_TOKEN));
    start();
    expect(start().events).toMatchObject([{ agent: 'admin', profile: { role: 'admin' } }]);
  });

  it('finds agents by capability, with backlog and last sign of life', async () => {
    const able = ['dev', 'tester', 'writer'].map((id) => change(id, { capabilities: ['sql'] }));
    const { bus } = given(
      ...able,
      revoke('writer'),
      delegate('a', 'lead', 'dev'),
      delegate('b', 'lead', 'dev'),
      ['dev', 'tester'].map((agent) => ({ type: 'agent.disconnected' as const, agent })),
      elapse(5),
      ack('dev'),
    );
    expect((await bus.query('lead', 'listAgents', { capability: 'sql' })).agents).toMatchObject([
      { id: 'dev', backlog: 1, open_tasks: 2, last_seen: new Date(START + 5).toISOString() },
      { id: 'tester', backlog: 0, open_tasks: 0, last_seen: null },
    ]);
    expect(JSON.stringify(await bus.query('lead', 'getAgent', { id: 'dev' }))).not.toContain(
      hash('sha256', 'dev'),
    );
  });
});

describe('a login', () => {
  const login = { issuer: 'https://issuer.example', subject: 'pod' };

  it('serves one identity, until that is revoked', () => {
    const story = given(change('dev', { login }));
    story.when(change('tester', { login })).thenRefused('INVALID_REQUEST', 'that of dev');
    story
      .when(withToken('registerAgent', { id: 'new', login }))
      .thenRefused('INVALID_REQUEST', 'that of dev');
    story.after(revoke('dev')).when(change('tester', { login })).thenTypes('agent.updated');
  });
});

describe('an agent that rotates its own token', () => {
  const HOUR_MS = 3_600_000;
  const at = (ms: number) => new Date(START + ms).toISOString();
  const tokenOf = (round: number) => hash('sha256', round === 0 ? 'dev' : `dev ${round}`);
  const rotate = (round: number, input: object = {}, by = 'dev') =>
    withToken(
      'rotateToken',
      { id: 'dev', new_token_sha256: tokenOf(round), caller_token_sha256: tokenOf(round - 1), ...input },
      by,
    );
  const expiring = () => given(rotate(1, { expires_at: at(HOUR_MS) }, 'admin'), elapse(1000));

  it('gets the lifetime that an admin gave it, and no more', () => {
    const story = expiring();
    for (const expires_at of [null, at(2 * HOUR_MS)])
      story.when(rotate(2, { expires_at })).thenRefused('FORBIDDEN', 'must expire');
    story.when(rotate(2, { expires_at: at(0) })).thenRefused('INVALID_REQUEST', 'future');
    expect(story.when(rotate(2, { expires_at: at(2000) })).reply).toMatchObject({
      agent: { expires_at: at(2000) },
    });
    expect(story.when(rotate(3)).reply).toMatchObject({ agent: { expires_at: at(HOUR_MS + 1000) } });
  });

  it('cannot use a replaced token, or a connection that may have one', () => {
    const story = given(rotate(1, { grace_ms: 1000 }));
    for (const caller_token_sha256 of [tokenOf(0), undefined])
      story.when(rotate(2, { caller_token_sha256 })).thenRefused('FORBIDDEN', 'current token');
    story
      .after(elapse(1000))
      .when(rotate(2, { caller_token_sha256: undefined }))
      .thenTypes('agent.rotated');
  });

  it('never lengthens the life of an old token, and ends them all with no grace', () => {
    const story = expiring().after(
      rotate(2, { grace_ms: 5 * HOUR_MS }),
      rotate(3, { grace_ms: 5 * HOUR_MS }),
    );
    const expiries = () =>
      [0, 1, 2].map((round) => tokenExpiry(story.bus.state(policy).identities.get('dev')!, tokenOf(round)));
    expect(expiries()).toEqual([0, START + HOUR_MS, START + HOUR_MS + 1000]);
    story.after(rotate(4));
    expect(expiries()).toEqual([0, 0, 0]);
  });

  it('does so ten times in an hour at most', () => {
    const story = given(...Array.from({ length: 10 }, (_, i) => rotate(i + 1)));
    story.when(rotate(11)).thenRefused('RATE_LIMITED');
    story.after(elapse(HOUR_MS)).when(rotate(11)).thenTypes('agent.rotated');
  });
});
