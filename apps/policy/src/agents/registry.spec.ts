import { hash } from 'node:crypto';
import type { Command, Decide } from '#domain';
import { type Action, InMemoryBus, call, elapse, registered, START } from '#testing';
import { policy } from '../policy';
import type { PolicyState } from '../state';
import { ack, change, delegate, given, revoke, send } from '../testing/team';
import { registerFirstAdmin } from './registry';

const NEW_TOKEN = hash('sha256', 'new');
const HELLO = { type: 'message', to: 'lead', body: 'hi' };

/** The gateway adds the hash of the token that it made. */
const withToken =
  (operation: 'registerAgent' | 'putAgent' | 'rotateToken', input: object): Action =>
  (bench) => {
    const command: Command = {
      operation,
      caller: bench.caller('admin'),
      input: { ...input, new_token_sha256: NEW_TOKEN },
    };
    const decide = policy.commands![operation] as Decide<PolicyState, unknown, unknown>;
    return bench.decide(policy, (state, context) => decide(state, command, context));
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
    const checked = story.bench.caller('dev');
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
    const bench = new InMemoryBus([policy]);
    const start = () => bench.given(registerFirstAdmin(bench.state(policy), NEW_TOKEN));
    start();
    expect(start().events).toMatchObject([{ agent: 'admin', profile: { role: 'admin' } }]);
  });

  it('finds agents by capability, with backlog and last sign of life', async () => {
    const able = ['dev', 'tester', 'writer'].map((id) => change(id, { capabilities: ['sql'] }));
    const { bench } = given(
      ...able,
      revoke('writer'),
      delegate('a', 'lead', 'dev'),
      delegate('b', 'lead', 'dev'),
      elapse(5),
      ack('dev'),
    );
    expect((await bench.query('lead', 'listAgents', { capability: 'sql' })).agents).toMatchObject([
      { id: 'dev', backlog: 1, open_tasks: 2, last_seen: new Date(START + 5).toISOString() },
      { id: 'tester', backlog: 0, open_tasks: 0, last_seen: null },
    ]);
    expect(JSON.stringify(await bench.query('lead', 'getAgent', { id: 'dev' }))).not.toContain(
      hash('sha256', 'dev'),
    );
  });
});
