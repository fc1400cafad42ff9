import { Inject, Injectable } from '@nestjs/common';
import { type Caller, isOverseer } from '#domain';
import { type Branch, type ContractSummary, type Input, LIMITS, type Output, type Tree } from '#protocol';
import type { Handlers } from '../api/command-executor';
import { Services } from '../api/services';

function workOf(contract: ContractSummary | undefined): Branch['work'] {
  if (!contract?.adopted) return null;
  const { state, phase, counts, last_activity_at } = contract;
  return { state, phase, counts, last_activity_at };
}

/** Joins policy's tasks with their contracts. Each service is asked as the caller, and so decides what it sees. */
@Injectable()
export class Trees {
  readonly handlers: Handlers<'getTree' | 'listTrees'> = {
    getTree: ({ caller, input }) => this.tree(caller, input),
    listTrees: ({ caller, input }) => this.list(caller, input),
  };

  constructor(@Inject(Services) private readonly services: Services) {}

  private async list(caller: Caller, { rows, ...filter }: Input<'listTrees'>): Promise<Output<'listTrees'>> {
    const roots = isOverseer(caller) && filter.to === undefined;
    const { tasks, next } = await this.services.ask('listTasks', { caller, input: { ...filter, roots } });
    const ids = new Set<string | null>(tasks.map(({ id }) => id));
    const tops = tasks.filter(({ parent_task_id }) => !ids.has(parent_task_id));
    return { trees: await Promise.all(tops.map(({ id }) => this.tree(caller, { id, rows }))), next };
  }

  private async tree(caller: Caller, { id, rows }: Input<'getTree'>): Promise<Tree> {
    const { tasks, truncated } = await this.services.ask('getTaskTree', { caller, input: { id } });
    const open = tasks.filter(({ closed_at }) => closed_at === null).length;
    const contracts = open > 0 ? await this.activeContracts(caller, id) : [];
    const byId = new Map(contracts.map((contract) => [contract.contract_id, contract]));
    return {
      tasks: tasks.slice(0, rows).map((task) => ({ ...task, work: workOf(byId.get(task.contract_id)) })),
      size: tasks.length,
      open,
      truncated,
    };
  }

  private async activeContracts(caller: Caller, tree: string): Promise<ContractSummary[]> {
    return (
      await this.services.ask('listContracts', {
        caller,
        input: { tree, status: 'active', limit: LIMITS.page },
      })
    ).contracts;
  }
}
