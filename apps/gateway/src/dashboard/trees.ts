import { Inject, Injectable } from '@nestjs/common';
import { type BusEvent, type Caller, isOverseer } from '#domain';
import {
  type Branch,
  type ContractSummary,
  type Input,
  LIMITS,
  type Output,
  shorten,
  type TaskSummary,
  type Tree,
} from '#protocol';
import type { Handlers } from '../api/command-executor';
import { Services } from '../api/services';
import { words } from './preview';
import { type Moment, spansOf } from './spans';
import { hasFailed, rowsToShow } from './tree-rows';

const NOTE_LENGTH = 300;
/** Each note costs a read. */
const NOTES_PER_TREE = 25;
const TIMELINE_TASKS = 50;
const TIMELINE_PAGES_PER_TASK = 5;

function workOf(contract: ContractSummary | undefined): Branch['work'] {
  if (!contract?.adopted && !contract?.cut_reason) return null;
  const { state, phase, counts, cut_reason, last_activity_at } = contract;
  return { state, phase, counts, cut_reason, last_activity_at };
}

/** Joins policy's tasks with what other services know. Each is asked as the caller, and so decides what it sees. */
@Injectable()
export class Trees {
  readonly handlers: Handlers<'getTree' | 'listTrees' | 'getTimeline'> = {
    getTree: ({ caller, input }) => this.tree(caller, input),
    listTrees: ({ caller, input }) => this.list(caller, input),
    getTimeline: ({ caller, input }) => this.timeline(caller, input),
  };

  constructor(@Inject(Services) private readonly services: Services) {}

  private async list(caller: Caller, { rows, ...filter }: Input<'listTrees'>): Promise<Output<'listTrees'>> {
    const { to, search, status = 'open' } = filter;
    const roots = isOverseer(caller) && (to ?? search) === undefined && ['open', 'closed'].includes(status);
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
    const shown = rowsToShow(tasks, rows);
    // All below a cancelled task were cancelled for its reason.
    const noted = shown
      .filter(
        (task) =>
          hasFailed(task) || task.status === 'waiting' || (task.status === 'cancelled' && task.id === id),
      )
      .slice(0, NOTES_PER_TREE);
    const branchOf = async (task: TaskSummary): Promise<Branch> => {
      const note = noted.includes(task) ? await this.noteOn(caller, task) : undefined;
      return {
        ...task,
        work: workOf(byId.get(task.contract_id)),
        note: shorten(words(note ?? ''), NOTE_LENGTH) || null,
      };
    };
    return {
      tasks: await Promise.all(shown.map(branchOf)),
      size: tasks.length,
      open,
      waiting: tasks.filter(({ status }) => status === 'waiting').length,
      failed: tasks.filter(hasFailed).length,
      truncated,
    };
  }

  /** Why a task did not complete, or what it has asked. */
  private async noteOn(
    caller: Caller,
    { id, contract_id, closed_at, waiting_for }: TaskSummary,
  ): Promise<unknown> {
    const { services } = this;
    if (closed_at !== null) {
      const { reason, result } = await services.ask('getTask', { caller, input: { id } });
      return reason ?? result;
    }
    if (waiting_for.includes('NEEDS_INPUT') || waiting_for.includes('BLOCKED')) {
      const { envelope, state } = await services.ask('getContract', { caller, input: { contract_id } });
      return (
        (state === 'NEEDS_INPUT' && envelope.input_request?.question) || envelope.agent_status.next_action
      );
    }
    const { escalations } = await services.ask('listEscalations', {
      caller,
      input: { task_id: id, status: 'open', limit: 10 },
    });
    return (escalations.find(({ blocking }) => blocking) ?? escalations[0])?.question;
  }

  private async activeContracts(caller: Caller, tree: string): Promise<ContractSummary[]> {
    const input = { tree, status: 'active', limit: LIMITS.page } as const;
    return (await this.services.ask('listContracts', { caller, input })).contracts;
  }

  private async timeline(caller: Caller, input: Input<'getTimeline'>): Promise<Output<'getTimeline'>> {
    const tree = await this.services.ask('getTaskTree', { caller, input });
    const shown = rowsToShow(tree.tasks, TIMELINE_TASKS);
    const now = Date.now();
    const levels = new Map<string | null, number>();
    const timeline: Output<'getTimeline'> = {
      tasks: [],
      truncated: tree.truncated || shown.length < tree.tasks.length,
    };
    for (const { id, to, description, parent_task_id, closed_at } of shown) {
      const level = (levels.get(parent_task_id) ?? -1) + 1;
      levels.set(id, level);
      const { moments, complete } = await this.momentsOf(caller, id);
      const subTasks = tree.tasks
        .filter((task) => task.parent_task_id === id)
        .map((task) => ({
          from: Date.parse(task.created_at),
          until: task.closed_at ? Date.parse(task.closed_at) : Infinity,
        }));
      const end = complete ? (closed_at ? Date.parse(closed_at) : now) : (moments.at(-1)?.at ?? 0);
      timeline.tasks.push({ id, to, description, level, spans: spansOf(moments, subTasks, end) });
      timeline.truncated ||= !complete;
    }
    return timeline;
  }

  private async momentsOf(caller: Caller, task: string): Promise<{ moments: Moment[]; complete: boolean }> {
    const moments: Moment[] = [];
    let after: string | undefined;
    for (let page = 0; page < TIMELINE_PAGES_PER_TASK; page++) {
      const input = { task, order: 'asc', bodies: false, limit: LIMITS.page, after } as const;
      const { records, next } = await this.services.ask('searchAudit', { caller, input });
      for (const record of records)
        if (record.task_id === task)
          moments.push({ at: Date.parse(record.at), event: record as unknown as BusEvent });
      if (next === null) return { moments, complete: true };
      after = next;
    }
    return { moments, complete: false };
  }
}
