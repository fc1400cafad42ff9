import { Table } from '#event-store';
import {
  ack,
  cancel,
  change,
  delegate,
  given,
  givenWith,
  respond,
  revoke,
  routed,
  taskIn,
} from '../testing/team';
import { MAX_CHAIN, MAX_OPEN_IN_TREE } from './delegation-rules';

const under = (parent_task_id?: string | null) => ({ parent_task_id });
const t1 = delegate('t1', 'lead', 'dev');
const t2 = delegate('t2', 'dev', 'tester');
const t3 = delegate('t3', 'tester', 'writer');
const t4 = delegate('t4', 'writer', 'judge');

describe('depth', () => {
  it.each([0, 1])('lets trust %i delegate nothing', (trust_level) =>
    given(change('lead', { trust_level }))
      .when(t1)
      .thenRefused('CANNOT_DELEGATE', `lead has trust level ${trust_level}`),
  );

  it.each([
    [2, 1],
    [3, 2],
    [4, 3],
  ])('gives trust %i exactly %i level(s)', (trust_level, levels) => {
    const chain = [t1, t2, t3, t4];
    given(change('lead', { trust_level }), ...chain.slice(0, levels))
      .when(chain[levels]!)
      .thenRefused('DEPTH_EXCEEDED', `level ${levels + 1} of delegation below lead: lead delegated "t1"`);
  });

  it('holds a delegator in the middle to its own limit', () =>
    given(change('dev', { trust_level: 2 }), t1, t2)
      .when(t3)
      .thenRefused('DEPTH_EXCEEDED', 'dev delegated "t2"'));

  it('binds a demotion at once, in trees that are already open', () => {
    given(t1, change('lead', { trust_level: 2 }))
      .when(t2)
      .thenRefused('DEPTH_EXCEEDED', 'lead');
    given(t1, change('dev', { trust_level: 1 }))
      .when(t2)
      .thenRefused('CANNOT_DELEGATE');
  });

  it("uses no level for a human's delegation", async () => {
    const story = given(delegate('t0', 'human', 'lead'), t1, t2, t3);
    expect(await taskIn(story, 't0')).toMatchObject({ depth: 0 });
    expect(await taskIn(story, 't3')).toMatchObject({ depth: 3, root_task_id: 't0' });
  });

  it('gains no level by passing through a human', () =>
    given(
      change('lead', { trust_level: 2 }),
      delegate('t1', 'lead', 'human'),
      delegate('h', 'human', 'dev', under('t1')),
    )
      .when(t2)
      .thenRefused('DEPTH_EXCEEDED', 'lead delegated "t1"'));

  it('bounds a chain of humans too', () => {
    const link = (i: number) => delegate(`h${i}`, 'human', 'dev', i ? under(`h${i - 1}`) : {});
    given(...Array.from({ length: MAX_CHAIN }, (_, i) => link(i)))
      .when(link(MAX_CHAIN))
      .thenRefused('DEPTH_EXCEEDED', '"h0"');
  });
});

describe('the parent', () => {
  const other = [delegate('other', 'judge', 'dev'), ack('dev')];
  const held = [t1, routed('message.delivered', 'dev')];
  const t2 = delegate('t2', 'dev', 'tester', under(undefined));

  it('is the one open task that the sender holds, acked or not', async () =>
    expect(await taskIn(given(...held, t2), 't2')).toMatchObject({ parent_task_id: 't1', depth: 2 }));

  it('must be named among several', async () => {
    given(...held, ...other)
      .when(t2)
      .thenRefused('PARENT_REQUIRED', '"t1" and "other"');
    const named = given(...held, ...other, delegate('t2', 'dev', 'tester', under('other')));
    expect(await taskIn(named, 't2')).toMatchObject({ parent_task_id: 'other' });
  });

  it('can be shed only by an originator, and only by saying so', async () => {
    const fresh = delegate('t2', 'dev', 'tester', under(null));
    const originator = change('dev', { originator: true });
    given(...held)
      .when(fresh)
      .thenRefused('PARENT_REQUIRED', '"t1"');
    expect(await taskIn(given(originator, ...held, fresh), 't2')).toMatchObject({
      parent_task_id: null,
      depth: 1,
    });
    expect(await taskIn(given(originator, ...held, t2), 't2')).toMatchObject({ parent_task_id: 't1' });
  });

  it("cannot be another's task, an unknown one or a closed one", () => {
    const child = delegate('t2', 'dev', 'tester', under('t1'));
    given(delegate('t1', 'lead', 'writer'))
      .when(child)
      .thenRefused('NOT_FOUND');
    given().when(child).thenRefused('NOT_FOUND');
    given(t1, cancel('t1', 'lead', 'too dear'))
      .when(child)
      .thenRefused('TASK_CLOSED', 'too dear');
  });

  describe('of an agent that has not heard of a cancel', () => {
    const cancelled = [t1, ack('dev'), cancel('t1', 'lead')];

    it('is not lost, so that the work cannot go on as a new tree', () =>
      given(...cancelled)
        .when(t2)
        .thenRefused('TASK_CLOSED', '"t1" was cancelled'));

    it('is not lost further down a cascade', () =>
      given(...held, t2, ack('tester'), respond('t1', 'dev', 'failed'))
        .when(t3)
        .thenRefused('TASK_CLOSED', '"t2"'));

    it('is not mistaken for its other task', () =>
      given(...cancelled, ...other)
        .when(t2)
        .thenRefused('PARENT_REQUIRED'));

    it('is not freed by a late ack of the delegation', () => {
      const lateAck = {
        type: 'message.acked',
        ref: 'r1',
        from: 'lead',
        agent: 'dev',
        task_id: 't1',
        instance: 'a',
      } as const;
      given(t1, respond('t1', 'dev', 'accepted'), cancel('t1', 'lead'), lateAck)
        .when(t2)
        .thenRefused('TASK_CLOSED');
    });

    it.each(['message.acked', 'message.expired', 'message.dead_lettered'])('is none after %s', async (type) =>
      expect(await taskIn(given(...cancelled, routed(type, 'dev'), t2), 't2')).toMatchObject({
        parent_task_id: null,
      }),
    );

    it('is none if it says so, or had never taken the task', () => {
      given(...cancelled)
        .when(delegate('t2', 'dev', 'tester', under(null)))
        .thenTypes('message.accepted', 'task.opened');
      given(t1, cancel('t1', 'lead')).when(t2).thenTypes('message.accepted', 'task.opened');
    });
  });
});

describe('cycles', () => {
  it('refuses the delegator, anyone above it, and the sender itself', () => {
    given(t1)
      .when(delegate('x', 'dev', 'lead'))
      .thenRefused('DELEGATION_CYCLE', 'it delegated "t1"');
    given(t1, t2)
      .when(delegate('x', 'tester', 'lead'))
      .thenRefused('DELEGATION_CYCLE', 'it delegated "t1"');
    given()
      .when(delegate('x', 'dev', 'dev'))
      .thenRefused('DELEGATION_CYCLE', 'is the sender');
  });

  it('refuses an agent that is above only as an assignee', () =>
    given(t1, delegate('h', 'human', 'tester', under('t1')))
      .when(delegate('x', 'tester', 'dev'))
      .thenRefused('DELEGATION_CYCLE', 'it holds "t1"'));

  it('allows the assignee of a sibling', () =>
    given(t1, t2, delegate('s', 'dev', 'writer'))
      .when(t3)
      .thenTypes('message.accepted', 'task.opened'));
});

describe('caps', () => {
  it('counts only the children that are open', () => {
    const story = givenWith({ maxOpenChildren: 2 }, t1, t2, delegate('a', 'dev', 'tester'));
    story.when(delegate('b', 'dev', 'tester')).thenRefused('TOO_MANY_CHILDREN', '"t1" has 2 open children');
    story
      .after(cancel('a', 'dev'))
      .when(delegate('b', 'dev', 'tester'))
      .thenTypes('message.accepted', 'task.opened');
  });

  it('keeps a tree small enough to close in one commit', () => {
    const leaves = Array.from({ length: MAX_OPEN_IN_TREE - 1 }, (_, i) =>
      delegate(`l${i}`, 'tester', 'writer'),
    );
    givenWith({ maxOpenChildren: 1e6, rateLimit: 1e6 }, t1, t2, ...leaves)
      .when(delegate('x', 'dev', 'judge'))
      .thenRefused('TOO_MANY_CHILDREN', `"t1" has ${MAX_OPEN_IN_TREE} open tasks below it`);
  });
});

describe('a delegation', () => {
  it('needs a task id that was never used', () => {
    given(t1)
      .when(delegate('t1', 'judge', 'writer'))
      .thenRefused('TASK_EXISTS');
    given(t1, cancel('t1', 'lead')).when(t1).thenRefused('TASK_EXISTS');
  });

  it('needs someone who can do it', () => {
    given()
      .when(delegate('t', 'lead', 'nobody'))
      .thenRefused('UNKNOWN_RECIPIENT', 'not registered');
    given(revoke('dev')).when(t1).thenRefused('UNKNOWN_RECIPIENT', 'revoked');
    given()
      .when(delegate('t', 'lead', 'auditor'))
      .thenRefused('FORBIDDEN');
  });

  it('is accepted with a warning for what it only mentions', () =>
    given()
      .when(
        delegate('t', 'lead', 'dev', {
          verifier: 'nobody',
          deadline: '2020-01-01T00:00:00Z',
          escalation_path: 'ops',
        }),
      )
      .thenReply({
        id: 'r1',
        ref: 'r1',
        duplicate: false,
        warnings: [/task.verifier/, /task.deadline/, /"ops"/].map((each) => expect.stringMatching(each)),
      }));

  it('reads no more rows when its sender and its assignee hold many open tasks', () => {
    const rowsRead = (open: number) => {
      const held = Array.from({ length: open }, (_, i) => [
        delegate(`d${i}`, 'lead', 'dev'),
        ack('dev'),
        delegate(`e${i}`, 'lead', 'tester'),
      ]);
      const story = givenWith({ rateLimit: 1e6 }, ...held.flat());
      const spies = (['get', 'values', 'entries'] as const).map((method) =>
        jest.spyOn(Table.prototype, method),
      );
      story.when(t2).thenRefused('PARENT_REQUIRED');
      story.after(delegate('t2', 'dev', 'tester', under('d0')), delegate('root', 'lead', 'dev'));
      const calls = spies.map((spy) => spy.mock.calls.length);
      jest.restoreAllMocks();
      return calls;
    };
    expect(rowsRead(2)).toEqual([expect.any(Number), 0, 0]);
    expect(rowsRead(500)).toEqual(rowsRead(2));
  });
});
