import type { EventOf, Proposal } from '#domain';
import { type Action, type InMemoryBus, call, registered, scenarios } from '#testing';
import type { Settings } from '#service/settings';
import { policy } from '../policy';

/** The cast and the verbs of this service's specs. */

export const MINUTE = 60_000;
/** When a silent turn is cut: the idle limit, and the allowance for heartbeats that were not stored. */
export const SILENCE = 31.5 * MINUTE;

const TEAM = [
  registered('admin', { role: 'admin', trust_level: 4 }),
  registered('human', { role: 'human' }),
  registered('auditor', { role: 'auditor' }),
  ...['lead', 'dev', 'tester', 'writer', 'judge'].map((id) =>
    registered(id, { trust_level: 4, contracts: false }),
  ),
  ...['lead', 'dev', 'tester', 'writer', 'judge'].map((agent): Proposal => ({
    type: 'agent.connected',
    agent,
  })),
];

type History = (Proposal | Proposal[] | Action)[];

export const givenWith = (settings: Partial<Settings>, ...history: History) =>
  scenarios([policy], { settings })(TEAM, ...history);
export const given = (...history: History) => givenWith({}, ...history);

export const send = (from: string, message: object) => call(from, 'send', message);
export const change = (id: string, changes: object) => call('admin', 'updateAgent', { id, ...changes });
export const revoke = (id: string) => call('admin', 'revokeAgent', { id });

/** An agent that was given one task names it as the parent. With `parent_task_id: undefined`, the bus must infer. */
export const delegate =
  (id: string, from: string, to: string, task: object = {}): Action =>
  (bus) => {
    const [first, second] = bus.state(policy).tasks.keysWhere('assignee', from);
    const parent_task_id = second === undefined && bus.caller(from).role !== 'human' ? first : undefined;
    const terms = { id, description: `Do ${id}`, parent_task_id, ...task };
    return bus.call(from, 'send', { type: 'task_delegation', to, task: terms });
  };

export const respond = (task_id: string, from: string, status: string, more: object = {}) =>
  send(from, { type: 'task_response', task_id, status, ...more });

export const cancel = (task_id: string, from: string, reason?: string) =>
  send(from, { type: 'task_cancel', task_id, reason });

export const ask = (from: string, escalation: object = {}) =>
  send(from, {
    type: 'human_escalation',
    escalation: { reason: 'unsure', question: 'Which?', ...escalation },
  });

export function eventsOf<Type extends Proposal['type']>(events: Proposal[], type: Type) {
  return events.filter((event) => event.type === type) as EventOf<Type>[];
}

export const lastQuestion = ({ events }: InMemoryBus) =>
  eventsOf(events, 'escalation.opened').at(-1)!.escalation_id;

/** Answers the latest escalation. */
export const answer =
  (text: string, by = 'human'): Action =>
  (bus) =>
    bus.call(by, 'answerEscalation', { id: lastQuestion(bus), answer: text });

const mailIn = (events: Proposal[]) =>
  events.filter((event) => event.type === 'message.accepted' || event.type === 'message.issued');

/** The router's word on the latest message for an agent. */
export const routed =
  (type: string, agent: string, instance = 'default'): Action =>
  (bus) => {
    const { ref, from, task_id } = mailIn(bus.events)
      .filter(({ recipients }) => recipients.includes(agent))
      .at(-1)!;
    bus.given({ type, ref, from, agent, task_id, instance } as Proposal);
  };

export const ack = (agent: string, instance?: string) => routed('message.acked', agent, instance);

/** The contracts service's word on a task's contract. */
export const contract =
  (type: 'written' | 'finalized' | 'resumed' | 'verified', task_id: string, facts: object = {}): Action =>
  (bus) => {
    const { contract_id, to } = eventsOf(bus.events, 'task.opened').find((each) => each.task_id === task_id)!;
    bus.given({ type: `contract.${type}`, contract_id, agent: to, task_id, ...facts } as Proposal);
  };

export const finalize = (task_id: string, state: string, result?: unknown, facts: object = {}) =>
  contract('finalized', task_id, {
    state,
    responds: result === undefined ? undefined : true,
    body: { text: JSON.stringify({ result }) },
    ...facts,
  });

/** Who is sent what, as in `dev: task_cancel t1` or `lead: task.overdue t1`. */
export const mailOf = (events: Proposal[]) =>
  mailIn(events).flatMap(({ recipients, kind, task_id, body }) => {
    const what = kind === 'notice' ? JSON.parse(body!.text).event : kind;
    return recipients.map((to) => `${to}: ${what} ${task_id ?? ''}`.trim());
  });

export const taskIn = ({ bus }: { bus: InMemoryBus }, id: string) => bus.query('human', 'getTask', { id });

export const queueIn = async ({ bus }: { bus: InMemoryBus }, filter: object = { status: 'open' }) =>
  (await bus.query('human', 'listEscalations', filter)).escalations;
