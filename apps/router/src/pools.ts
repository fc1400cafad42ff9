import { type CommandOf, pageOf, pauseOfAgent } from '#domain';
import type { Output, Pool } from '#protocol';
import { isDelegation } from './mail';
import { seesPool } from './permissions';
import type { Instance } from './presence';
import { autoAckedTasks, heldBy, type RoutedTask, type RouterState } from './state';

const INSTANCES_LISTED = 100;

function freeSlotsOf(state: RouterState, { agent, name, capacity }: Instance): number | null {
  if (!capacity) return null;
  if (pauseOfAgent(state, agent)) return 0;
  if (!capacity.countsHeld) return capacity.tasks;
  const claims = heldBy(state, agent, name).flatMap(({ claim, tried, held }) =>
    claim === undefined ? [] : tried.slice(0, held),
  );
  const running = claims.filter(({ mail }) => isDelegation(mail)).length + autoAckedTasks(state, agent, name);
  return Math.max(0, capacity.tasks - running);
}

function poolOf(state: RouterState, agent: string, living: Instance[], tasks: RoutedTask[]): Pool {
  const byHolder = new Map<string | undefined, number>();
  for (const { holder } of tasks) byHolder.set(holder, (byHolder.get(holder) ?? 0) + 1);
  const instances = living.map((each) => ({
    name: each.name,
    running: byHolder.get(each.name) ?? 0,
    free_slots: freeSlotsOf(state, each),
  }));
  const stated = instances.flatMap(({ free_slots }) => free_slots ?? []);
  const queued = byHolder.get(undefined) ?? 0;
  return {
    agent,
    size: instances.length,
    running: tasks.length - queued,
    free_slots: stated.length > 0 ? stated.reduce((a, b) => a + b) : null,
    queued,
    instances: instances.slice(0, INSTANCES_LISTED),
  };
}

function byAgent<Item extends { agent: string }>(items: Item[]): Map<string, Item[]> {
  const groups = new Map<string, Item[]>();
  for (const item of items) if (!groups.get(item.agent)?.push(item)) groups.set(item.agent, [item]);
  return groups;
}

/** `living` are the instances that poll, which only the leader's dispatcher knows. */
export function poolsOf(
  state: RouterState,
  living: Instance[],
  { caller, input }: CommandOf<'listPools'>,
): Output<'listPools'> {
  const instances = byAgent(living);
  // A task with no delegation is held back, and waits for no instance.
  const tasks = byAgent([...state.tasks.values()].filter(({ ref }) => ref !== undefined));
  const agents = new Set([
    ...living.filter(({ capacity }) => capacity).map(({ agent }) => agent),
    ...tasks.keys(),
  ]);
  const { items, next } = pageOf(
    [...agents].filter((agent) => seesPool(state, caller, agent)),
    String,
    input,
  );
  return {
    pools: items.map((agent) => poolOf(state, agent, instances.get(agent) ?? [], tasks.get(agent) ?? [])),
    next,
  };
}
