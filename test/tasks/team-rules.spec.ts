import { DAY_MS } from '#domain';
import { call, elapse, type InMemoryBus, registered, scenarios } from '#testing';
import { contracts } from '../../apps/contracts/src/contracts';
import { policy } from '../../apps/policy/src/policy';

const cast = ['red', 'blue'].flatMap((team) => [
  ...['lead', 'dev'].map((job) => registered(`${team}-${job}`, { team, trust_level: 4, contracts: false })),
  ...(['human', 'admin'] as const).map((role) => registered(`${team}-${role}`, { team, role })),
]);
const given = (...history: any[]) =>
  scenarios([policy, contracts])(cast, registered('admin', { role: 'admin', trust_level: 4 }), ...history);

const send = (from: string, message: object) => call(from, 'send', message);
const say = (from: string, to: string, more = {}) =>
  send(from, { type: 'message', to, body: 'hello', ...more });
const delegate = (id: string, from: string, to: string, more = {}) =>
  send(from, { type: 'task_delegation', to, task: { id, description: id, ...more } });
const change = (id: string, changes: object, by = 'admin') => call(by, 'updateAgent', { id, ...changes });
const join = (by: string, agent = by, more = {}) =>
  call(by, 'joinChannel', { name: 'plans', agent, ...more });
const quotas = (more: object) => call('admin', 'putTeam', { name: 'red', ...more });
const open = change('blue-lead', { accepts_from: ['team:red'] });
const crossing = [open, delegate('t', 'red-lead', 'blue-lead')];
const tasksOf = async (bus: InMemoryBus, who: string) =>
  (await bus.query(who, 'listTasks')).tasks.map(({ id }) => id);

describe('accepts_from', () => {
  it('admits exactly those it names, so not its own team or a global admin', () => {
    given(open).when(say('red-dev', 'blue-lead')).thenTypes('message.accepted');
    for (const other of ['blue-dev', 'admin'])
      given(open).when(say(other, 'blue-lead')).thenRefused('FORBIDDEN', 'accepts_from');
  });

  it('lets the recipient reply to that message for a week, and start nothing', () => {
    const asked = () => given(open, say('red-dev', 'blue-lead', { id: 'm' }));
    const reply = say('blue-lead', 'red-dev', { in_reply_to: 'm' });
    asked().when(reply).thenTypes('message.accepted');
    asked()
      .after(elapse(8 * DAY_MS))
      .when(reply)
      .thenRefused('UNKNOWN_RECIPIENT');
    asked()
      .when(say('blue-lead', 'red-dev', { in_reply_to: 'other' }))
      .thenRefused('UNKNOWN_RECIPIENT');
  });

  it("gives a capability to the sender's own team first", () => {
    const offered = () => given(open, change('blue-lead', { capabilities: ['lint'] }));
    const ask = delegate('t', 'red-lead', 'capability:lint');
    expect(offered().when(ask).reply).toMatchObject({ to: 'blue-lead' });
    expect(
      offered()
        .after(change('red-dev', { capabilities: ['lint'] }))
        .when(ask).reply,
    ).toMatchObject({ to: 'red-dev' });
  });
});

describe('a task that crosses', () => {
  it('is visible to both sides, and what the assignee passes on only to its own', async () => {
    const { bus } = given(...crossing, delegate('sub', 'blue-lead', 'blue-dev', { parent_task_id: 't' }));
    expect([await tasksOf(bus, 'red-human'), await tasksOf(bus, 'blue-human')]).toEqual([
      ['t'],
      ['sub', 't'],
    ]);
    for (const who of ['red-lead', 'red-human']) {
      expect((await bus.query(who, 'getTask', { id: 't' })).children).toEqual([]);
      expect((await bus.query(who, 'getTaskTree', { id: 't' })).tasks).toHaveLength(1);
      expect((await bus.query(who, 'listContracts')).contracts).toMatchObject([{ task_id: 't' }]);
    }
  });

  it('is refused as a cycle without the id of a task that the sender cannot see', () =>
    given(
      open,
      change('red-lead', { accepts_from: ['blue-lead'] }),
      delegate('secret', 'red-lead', 'red-dev'),
      delegate('t', 'red-dev', 'blue-lead', { parent_task_id: 'secret' }),
    )
      .when(delegate('back', 'blue-lead', 'red-lead', { parent_task_id: 't' }))
      .thenRefused('DELEGATION_CYCLE', "it delegated another team's task."));

  it("puts its questions and approvals to the assignee's humans", async () => {
    const escalation = { reason: 'unsure', question: 'Which?', task_id: 't' };
    const scenario = given(...crossing);
    const { bus } = scenario;
    const { ref: id } = bus.call('blue-lead', 'send', { type: 'human_escalation', escalation });
    scenario.when(call('red-human', 'answerEscalation', { id, answer: 'a' })).thenRefused('NOT_FOUND');
    expect(bus.call('blue-human', 'answerEscalation', { id, answer: 'a' }).status).toBe('answered');

    const { contract_id } = await bus.query('red-lead', 'getTask', { id: 't' });
    const { approval_id, fingerprint } = bus.call('blue-lead', 'requestApproval', {
      contract_id,
      commands: ['ls'],
      rationale: 'x',
    });
    scenario
      .when(call('red-human', 'signApproval', { approval_id, fingerprint }))
      .thenRefused('FORBIDDEN', 'another team');
    expect(bus.call('blue-human', 'signApproval', { approval_id, fingerprint }).status).toBe('approved');
  });
});

describe("a team's admin", () => {
  it('registers into its own team, and a PUT that names no team keeps it there', () => {
    const { bus } = given();
    const caller = bus.caller('red-admin');
    const run = (operation: 'registerAgent' | 'putAgent', id: string) =>
      bus.decide(policy, (state, context) =>
        (policy.commands[operation] as any)(state, { caller, input: { id, new_token_sha256: id } }, context),
      );
    expect([run('registerAgent', 'new'), run('putAgent', 'red-dev')]).toMatchObject([
      { agent: { team: 'red' } },
      { agent: { team: 'red' } },
    ]);
  });

  it('cannot register an id that another team trusts', () =>
    given(change('blue-dev', { accepts_from: ['ci'] }))
      .when(call('red-admin', 'registerAgent', { id: 'ci' }))
      .thenRefused('FORBIDDEN', 'named outside'));

  it.each(['verifier', 'scope_reviewer'])('cannot register the %s of a task that has closed', (field) =>
    given(
      delegate('t', 'admin', 'blue-dev', { [field]: 'judge' }),
      send('admin', { type: 'task_cancel', task_id: 't' }),
    )
      .when(call('red-admin', 'registerAgent', { id: 'judge' }))
      .thenRefused('FORBIDDEN', 'named outside'),
  );

  it('is not told who has a login', () => {
    const login = { issuer: 'https://idp.example', subject: 'dev' };
    given(change('blue-dev', { login }))
      .when(change('red-dev', { login }, 'red-admin'))
      .thenRefused('INVALID_REQUEST', 'another identity');
  });

  it('does not count as the admin that must remain', () =>
    given()
      .when(change('admin', { team: 'red' }))
      .thenRefused('FORBIDDEN', 'only admin'));
});

it('leaves work with the team that it began in when an identity moves, and ends its memberships', async () => {
  const { bus } = given(
    delegate('t', 'red-lead', 'red-dev'),
    join('red-dev'),
    change('red-dev', { team: 'blue' }),
  );
  const seen = await Promise.all(['red-human', 'red-dev', 'blue-human'].map((who) => tasksOf(bus, who)));
  expect(seen).toEqual([['t'], ['t'], []]);
  expect((await bus.query('red-dev', 'whoami')).agent.channels).toEqual([]);
});

it('keeps a private channel to those who are invited', async () => {
  const made = () => given(join('red-lead', 'red-lead', { private: true }));
  made().when(join('red-dev')).thenRefused('FORBIDDEN', 'private');
  made()
    .when(send('red-dev', { type: 'context_broadcast', channel: 'plans', context: {} }))
    .thenRefused('FORBIDDEN');
  expect((await made().bus.query('red-dev', 'listChannels')).channels).toEqual([]);
  made().when(join('red-lead', 'red-dev')).thenTypes('channel.joined');
  made().when(join('red-lead', 'blue-dev')).thenRefused('NOT_FOUND');
  given(join('red-dev'))
    .when(join('red-lead', 'red-lead', { private: true }))
    .thenRefused('FORBIDDEN', 'in use');
});

describe('pauses', () => {
  it("take a team's human as far as its team", async () => {
    const { bus } = given(
      delegate('r', 'red-lead', 'red-dev'),
      delegate('b', 'blue-lead', 'blue-dev'),
      call('red-human', 'pause'),
    );
    const { tasks } = await bus.query('admin', 'listTasks');
    expect(tasks.map(({ id, waiting_for }) => [id, waiting_for])).toEqual([
      ['b', []],
      ['r', ['pause']],
    ]);
  });

  it('from outside cannot be lifted by the team, even if it had paused first', () =>
    given(call('red-human', 'pause'), call('admin', 'pause', { team: 'red' }))
      .when(call('red-human', 'resume'))
      .thenRefused('FORBIDDEN', 'outside'));
});

describe("a team's quotas", () => {
  it.each([
    [{ rate_limit: 1 }, 'The team red may send 1'],
    [{ daily_bytes: 100 }, 'The team red may write 100'],
  ])('count all its members together, and no one else: %j', (quota, message) => {
    const scenario = given(quotas(quota), say('red-lead', 'red-dev'));
    scenario.when(say('red-dev', 'red-lead')).thenRefused('RATE_LIMITED', message);
    scenario.when(say('blue-dev', 'blue-lead')).thenTypes('message.accepted');
  });

  it('pause it in the commit of the report that spends its dollars, and say so in the answer', () => {
    const ending = given(quotas({ daily_usd: 10 }), delegate('t', 'red-human', 'red-dev')).when(
      call('red-dev', 'reportUsage', { id: 't', usd: 10 }),
    );
    ending.thenTypes('task.usage', 'team.budget_exhausted');
    expect(ending.reply).toMatchObject({ paused: true });
  });

  it('pause it once it has spent its dollars, until they are raised or the day ends', async () => {
    const spent = () =>
      given(
        quotas({ daily_usd: 10 }),
        ...['red-dev', 'red-lead'].flatMap((id) => [
          delegate(id, 'red-human', id),
          call(id, 'reportUsage', { id, usd: 6 }),
        ]),
        elapse(0),
      );
    const pauses = async ({ bus }: { bus: InMemoryBus }) =>
      (await bus.query('red-human', 'listPauses')).pauses;
    expect(await pauses(spent())).toMatchObject([{ team: 'red', cause: 'budget' }]);
    spent().when(call('red-human', 'resume')).thenRefused('BUDGET_EXCEEDED');
    expect(await pauses(spent().after(quotas({ daily_usd: 20 }), elapse(0)))).toEqual([]);
    expect(await pauses(spent().after(elapse(DAY_MS)))).toEqual([]);
  });
});
