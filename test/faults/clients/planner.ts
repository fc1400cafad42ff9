import type { Delivered, Message, Output } from '#protocol';
import { type History, plannedTask, type PlannedTask } from '../history';
import type { SeededRandom } from '../seeded-random';
import type { ReadLater } from './bookmarks';
import type { Door } from './doors';
import { ignoringRefusals, repeat, type RunState, whenThereIsRoom } from './run-state';

/** The pool whose instances are on the SDK, HTTP and NATS. */
export const POOL = 'pool';
/** A pool on the SDK alone, whose handlers hand parts of their tasks to the other. */
export const PARENTS = 'parents';
/** An agent that works through MCP's tools. */
export const MCP_WORKER = 'mcp-worker';

const PRIORITIES = ['critical', 'high', 'medium', 'low'] as const;
const CHORES = 4;
const START_DELAY_MS = 800;
const REST_MS = 500;

export function noteResponse({ planned }: History, _recipient: string, message: Delivered): undefined {
  if (message.type === 'task_response')
    planned.findLast(({ id }) => id === message.task_id)?.responses.push(message.delivery.ref);
}

export async function readBack(door: Pick<Door, 'call'>, task: PlannedTask): Promise<void> {
  const { status, result, usage } = await door.call('getTask', { id: task.id });
  task.final = { status, result, usage };
}

/** Delegates one plan after another, through any of its doors. Each plan has every kind of task. */
export class Planner {
  finishedPlans = 0;
  private count = 0;

  constructor(
    private readonly doors: Door[],
    private readonly runState: RunState,
    private readonly random: SeededRandom,
  ) {}

  run(): Promise<void> {
    const { runState } = this;
    return repeat(runState, 'The planner', REST_MS, () =>
      runState.bookmarks.keep((readLater) => this.runPlan(readLater)),
    );
  }

  private async runPlan(readLater: ReadLater): Promise<void> {
    for (const id of await this.delegatePlan()) {
      while (!(await this.door().call('getTask', { id, wait: 2 })).closed_at);
      const planned = this.runState.history.planned.findLast((task) => task.id === id) as PlannedTask;
      readLater(() => readBack(this.door(), planned));
    }
    this.finishedPlans++;
  }

  private async delegatePlan(): Promise<string[]> {
    const { random } = this;
    await this.note();
    const parent = await this.delegate('parent', { parts: 2, failures: 1, retries: 1 }, PARENTS);
    const flaky = await this.delegate('flaky', { failures: 1, retries: random.between(1, 2) });
    const broken = await this.delegate('broken', { failures: 2, retries: random.between(0, 1) });
    const later = await this.delegate('later', {
      notBefore: new Date(Date.now() + START_DELAY_MS).toISOString(),
    });
    const dependent = await this.delegate('dependent', { dependsOn: [flaky, later] });
    await this.steer(dependent);
    const doomed = await this.delegate('doomed', { dependsOn: [later, broken] });
    const overMcp = await this.delegate('mcp', {}, MCP_WORKER);
    await this.note();
    // At once, and more than there are free slots, so that priority has something to decide.
    const chores = await Promise.all(Array.from({ length: CHORES }, () => this.delegate('chore')));
    await this.steer(random.pick(chores));
    await this.note();
    return [parent, flaky, broken, later, dependent, doomed, overMcp, ...chores];
  }

  private async delegate(kind: string, terms: Partial<PlannedTask> = {}, to = POOL): Promise<string> {
    const id = `${kind}-${++this.count}`;
    const planned = plannedTask(id, terms);
    const { dependsOn: depends_on, notBefore: not_before, retries, failures, parts } = planned;
    const task = {
      id,
      description: id,
      priority: this.random.pick(PRIORITIES),
      depends_on,
      not_before,
      retries,
    };
    this.runState.history.planned.push(planned);
    await this.send({
      type: 'task_delegation',
      to,
      task,
      context: { failures, parts },
    });
    return id;
  }

  private async note(): Promise<void> {
    const { ref } = await this.send({ type: 'message', to: POOL, body: 'For the tasks that follow' });
    this.runState.history.notesSent.push(ref);
  }

  private steer(task_id: string): Promise<unknown> {
    return ignoringRefusals(
      ['TASK_CLOSED'],
      this.send({ type: 'message', to: POOL, task_id, body: 'Keep it short' }),
    );
  }

  private send(message: Message): Promise<Output<'send'>> {
    const [door, id] = [this.door(), `plan-message-${++this.count}`];
    return whenThereIsRoom(() => door.call('send', { ...message, id, from: door.agent }));
  }

  private door(): Door {
    return this.random.pick(this.doors);
  }
}
