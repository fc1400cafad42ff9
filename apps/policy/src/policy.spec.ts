import type { Proposal } from '#domain';
import {
  type Action,
  type InMemoryBus,
  call,
  checkHistories,
  elapse,
  type Random,
  registered,
  START,
} from '#testing';
import { RemitError } from '#protocol';
import { policy } from './policy';
import {
  ask,
  cancel,
  change,
  contract,
  delegate,
  eventsOf,
  finalize,
  MINUTE,
  respond,
  revoke,
  send,
} from './testing/team';

const AGENTS = ['a', 'b', 'c', 'd', 'e', 'f'];
const EVERYONE = [...AGENTS, 'human'];
/** Each way to write a path, with the files that it stands for. */
const FILES: Record<string, string[]> = {
  '**': ['src/x', 'src/ui/y', 'docs/z'],
  'src/**': ['src/x', 'src/ui/y'],
  'src/ui/**': ['src/ui/y'],
  'src/x': ['src/x'],
  'src/../docs/z': ['docs/z'],
  './src/ui/../**': ['src/x', 'src/ui/y'],
  '../**': ['outside'],
};
const LEVELS: Record<number, number> = { 0: 0, 1: 0, 2: 1, 3: 2, 4: 3 };
const SIGNS_OF_WORK = ['task.progressed', 'task.heartbeat', 'contract.finalized'];

interface Seen {
  id: string;
  from: string;
  to: string;
  parent?: Seen;
  open: boolean;
  held: boolean;
  handed?: true;
  /** What it asked for, in the sender's own words. */
  asked: Record<string, (string | number)[] | undefined>;
}

/** Keeps its own books from the messages as they were sent, and shares nothing with the rules. */
class Oracle {
  readonly tasks = new Map<string, Seen>();
  deepest = 0;
  private readonly trust = new Map<string, number>();
  private readonly turns = new Map<string | undefined, string>();
  private read = 0;

  get open() {
    return [...this.tasks.values()].filter(({ open }) => open);
  }

  catchUp({ events }: InMemoryBus) {
    for (; this.read < events.length; this.read++) this.see(events[this.read]!, events[this.read - 1]);
    expect(this.open.filter(({ parent }) => parent && !parent.open)).toEqual([]);
  }

  private see(event: Proposal, before?: Proposal) {
    if (event.type === 'agent.registered') this.trust.set(event.agent, event.profile.trust_level);
    if (event.type === 'agent.updated')
      this.trust.set(event.agent, event.changes.trust_level ?? this.trust.get(event.agent)!);
    if (event.type === 'task.reviewed' && event.verdict === 'approve')
      this.tasks.get(event.task_id)!.held = false;
    if (event.type === 'task.opened') this.turns.set(event.task_id, event.ref);
    if (event.type === 'task.opened')
      this.opened(event.from, JSON.parse(before!.body!.text), event.parent_task_id, !!event.reviewer);
    const about = this.tasks.get((event as { task_id?: string }).task_id!);
    const isItsDelegation = event.type === 'message.acked' && this.turns.get(about?.id) === event.ref;
    if (about && (isItsDelegation || SIGNS_OF_WORK.includes(event.type))) about.handed = true;
    if (event.type !== 'task.closed') return;
    const task = this.tasks.get(event.task_id)!;
    expect(task.open).toBe(true);
    if (event.status === 'completed') expect(this.open.filter(({ parent }) => parent === task)).toEqual([]);
    task.open = false;
  }

  private opened(from: string, { to, task }: any, parentId: string | undefined, held: boolean) {
    const holds = this.open
      .filter((each) => each.to === from && (each.handed || (each.id === task.parent_task_id && !each.held)))
      .map(({ id }) => id);
    const mayStartAfresh = holds.length === 0 || (from === 'a' && task.parent_task_id === null);
    if (from !== 'human' && !(mayStartAfresh && parentId === undefined)) expect(holds).toContain(parentId);
    expect(this.tasks.has(task.id)).toBe(false);

    const { repository, deadline, scope = {} } = task;
    const asked = {
      files: scope.paths?.flatMap((path: string) => FILES[path]),
      actions: scope.actions,
      repositories: repository && [repository],
      hours:
        deadline && Array.from({ length: (Date.parse(deadline) - START) / (60 * MINUTE) }, (_, hour) => hour),
    };
    const seen: Seen = { id: task.id, from, to, parent: this.tasks.get(parentId!), open: true, held, asked };
    let levels = 0;
    for (let above: Seen | undefined = seen; above; above = above.parent) {
      if (above.from !== 'human') levels++;
      if (above.from !== 'human' && from !== 'human')
        expect(levels).toBeLessThanOrEqual(LEVELS[this.trust.get(above.from)!]!);
      expect(above.from).not.toBe(to);
      for (const [part, allowed] of Object.entries(above.asked))
        if (allowed) expect(allowed).toEqual(expect.arrayContaining(seen.asked[part] ?? []));
    }
    this.deepest = Math.max(this.deepest, levels);
    this.tasks.set(seen.id, seen);
    if (seen.parent)
      expect(this.open.filter(({ parent }) => parent === seen.parent).length).toBeLessThanOrEqual(3);
  }
}

function anyAction(bus: InMemoryBus, random: Random, oracle: Oracle): Action {
  const sometimes = <Value>(chance: number, ...values: Value[]) =>
    random.chance(chance) ? random.pick(values) : undefined;
  const [anyone, other] = [random.pick(EVERYONE), random.pick(EVERYONE)];
  const task = random.pick(random.chance(0.9) ? oracle.open.slice(-4) : [...oracle.tasks.values()]);
  const mostly = (usual: string) => (random.chance(0.85) ? usual : anyone);
  const terms = {
    repository: sometimes(0.2, 'shop', 'pay'),
    deadline: sometimes(
      0.2,
      ...[1, 2, 9].map((hours) => new Date(START + hours * 60 * MINUTE).toISOString()),
    ),
    scope: {
      paths: sometimes(0.35, ...Object.keys(FILES).map((path) => [path])),
      actions: sometimes(0.2, ['read'], ['read', 'edit']),
    },
    scope_reviewer: sometimes(0.08, 'f', 'human'),
  };
  const id = `t${oracle.tasks.size}`;
  if (!task) return delegate(id, anyone, other, terms);
  if (random.chance(0.5))
    return delegate(id, mostly(task.to), other, {
      ...terms,
      parent_task_id: sometimes(0.8, task.id, task.id, task.id, null),
    });

  const latest = <Type extends Proposal['type']>(type: Type) =>
    random.pick(eventsOf(bus.events, type).slice(-3));
  const mail = latest('message.accepted');
  const copy = { ref: mail.ref, from: mail.from, agent: mail.recipients[0] ?? anyone, task_id: mail.task_id };
  const changes = { change_a: { agent: anyone }, change_b: {}, files_in_conflict: ['src/x'] };
  return random.pick<Action>([
    respond(task.id, mostly(task.to), random.pick(['accepted', 'completed', 'failed', 'rejected'])),
    respond(task.id, mostly(task.to), 'completed'),
    cancel(task.id, mostly(task.from)),
    call(mostly(task.to), 'heartbeat', { id: task.id }),
    call(mostly('human'), 'reviewScope', {
      id: task.id,
      verdict: random.pick(['approve', 'approve', 'reject']),
    }),
    ask(mostly(task.to), { task_id: task.id, blocking: random.chance(0.5) }),
    call('human', 'answerEscalation', {
      id: latest('escalation.opened')?.escalation_id ?? 'none',
      answer: random.pick(['cancel', 'retry', 'approve', 'continue', 'both']),
    }),
    finalize(task.id, random.pick(['COMPLETE', 'NEEDS_VERIFICATION']), sometimes(0.5, 'done')),
    contract('verified', task.id, { by: other, result: random.pick(['pass', 'fail']) }),
    change(random.pick(AGENTS), { trust_level: 1 + random.below(4) }),
    elapse(random.pick([0, MINUTE, 40 * MINUTE])),
    elapse(random.pick([0, 100 * MINUTE])),
    () => bus.given({ type: 'message.acked', ...copy, instance: 'default' }),
    send(anyone, { type: 'message', id: `m${random.below(9)}`, to: other, body: 1, in_reply_to: mail.ref }),
    send(anyone, { type: 'conflict_arbitration', to: other, conflict: changes }),
    random.chance(0.2) ? revoke(random.pick(AGENTS)) : elapse(0),
  ]);
}

it('lets no sequence of commands break a rule of delegation, and replays each to the same state', async () => {
  let oracle: Oracle;
  let deepest = 0;
  const refusals = new Set<string>();
  const contentsOf = ({ services: [seat], log }: InMemoryBus) =>
    JSON.stringify([log.length, seat!.store.dump(), [...seat!.archive.rows]]);

  await checkHistories([policy], {
    settings: { maxOpenChildren: 3, replyHops: 1 },
    seeds: 25,
    steps: 200,
    setUp: (bus, random) => {
      oracle = new Oracle();
      bus.given(
        registered('admin', { role: 'admin' }),
        registered('human', { role: 'human' }),
        AGENTS.map((id) =>
          registered(id, {
            trust_level: random.pick([2, 3, 4, 4, 4]),
            contracts: id === 'b',
            originator: id === 'a',
          }),
        ),
      );
    },
    step: (bus, random) => {
      const before = contentsOf(bus);
      try {
        anyAction(bus, random, oracle)(bus);
      } catch (error) {
        if (!(error instanceof RemitError)) throw error;
        refusals.add(error.code);
        expect(contentsOf(bus)).toBe(before);
      }
      oracle.catchUp(bus);
    },
    verify: async (bus) => {
      const { tasks } = await bus.query('human', 'listTasks', { status: 'open', limit: 1000 });
      const children = (id: string) => oracle.open.filter(({ parent }) => parent?.id === id).length;
      expect(tasks.map(({ id, open_children }) => [id, open_children]).reverse()).toEqual(
        oracle.open.map(({ id }) => [id, children(id)]),
      );
      deepest = Math.max(deepest, oracle.deepest);
    },
    reaches: [
      'task.closed',
      'task.reviewed',
      'task.cut',
      'task.overdue',
      'escalation.answered',
      'escalation.closed',
      'conflict.resolved',
      'agent.revoked',
    ],
  });

  if (process.env.SEED) return;
  expect(deepest).toBe(3);
  const rules =
    'CANNOT_DELEGATE DEPTH_EXCEEDED SCOPE_EXCEEDED DELEGATION_CYCLE PARENT_REQUIRED TOO_MANY_CHILDREN CHILDREN_OPEN TASK_CLOSED';
  expect([...refusals]).toEqual(expect.arrayContaining(rules.split(' ')));
});
