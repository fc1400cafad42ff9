import {
  bodyOf,
  type BusEvent,
  type Entry,
  type EventOf,
  iso,
  type PauseTarget,
  type QueryContext,
  reasonIn,
} from '#domain';
import { type CommandSet, type MessageOf, shorten } from '#protocol';
import type { Escalation } from './state';
import type { PolicyState } from '../state';
import { viewEscalation } from './queue';

/**
 * What the webhook says for each type of event. To add a type, describe it in `DESCRIBERS`, and set `announce` on
 * the event where it is decided, if `config.hasWebhook`.
 */

interface Description {
  summary: string;
  /** The lines that follow the summary in a chat, such as the options. */
  lines?: string[];
  /** The dashboard panel that shows it. Without one, the link is to the dashboard's first page. */
  panel?: [name: string, id: string];
  /** More fields of the payload. */
  details: object;
}

type Describer<Event> = (
  event: Event,
  entry: Entry,
  queryContext: QueryContext<PolicyState>,
) => Description | Promise<Description>;

const SUMMARY_LENGTH = 1000;
const LINE_LENGTH = 500;
const SHOWN_COMMANDS = 5;

function panelOf({ task_id, agent }: PauseTarget): Description['panel'] {
  if (task_id !== undefined) return ['task', task_id];
  return agent === undefined ? undefined : ['agent', agent];
}

function describePause(
  verb: string,
  { by, task_id, agent, team }: EventOf<'work.paused' | 'work.resumed'>,
  entry: Entry,
): Description {
  const reason = reasonIn(entry);
  return {
    summary: `${by} ${verb} ${task_id === undefined ? (agent ?? (team ? `the team ${team}` : 'the whole bus')) : `the task ${task_id}`}.`,
    lines: reason ? [`Reason: ${reason}`] : [],
    panel: panelOf({ task_id, agent }),
    details: { pause: { by, task_id, agent, team, reason } },
  };
}

const DESCRIBERS: { [Type in BusEvent['type']]?: Describer<EventOf<Type>> } = {
  'escalation.opened': async ({ escalation_id: id }, _entry, queryContext) => {
    const { escalations, closedEscalations } = queryContext.state;
    const row = escalations.get(id) ?? (await closedEscalations.load(id));
    const escalation = await viewEscalation(queryContext, row as Escalation);
    const { urgency, from, question, options } = escalation;
    return {
      summary: `[${urgency}] ${from} asks: ${question}`,
      lines: options.length > 0 ? [`Options: ${options.join(' | ')}`] : [],
      panel: ['escalation', id],
      details: { escalation },
    };
  },

  'approval.requested': ({ approval_id, agent, contract_id, task_id }, entry) => {
    const { commands, rationale } = bodyOf<CommandSet>(entry);
    return {
      summary: `${agent} asks for approval of ${commands.length} command(s): ${rationale}`,
      lines: [
        ...commands.slice(0, SHOWN_COMMANDS).map((command) => `$ ${command}`),
        ...(commands.length > SHOWN_COMMANDS ? [`and ${commands.length - SHOWN_COMMANDS} more`] : []),
        'Options: approve | reject',
      ],
      panel: ['approval', approval_id],
      details: { approval: { approval_id, agent, contract_id, task_id, commands, rationale } },
    };
  },

  'work.paused': (event, entry) => describePause('paused', event, entry),
  'work.resumed': (event, entry) => describePause('resumed', event, entry),

  // An exhausted budget is an escalation.
  'budget.warned': ({ task_id, agent }) => ({
    summary: `${agent === undefined ? `The task ${task_id}` : `Today, ${agent}`} has used 80% of its budget.`,
    panel: panelOf({ task_id, agent }),
    details: { budget: { task_id, agent } },
  }),

  'task.closed': async ({ task_id: id, from, agent: to, status, assurance }, closing, { state, entry }) => {
    const row = await state.closedTasks.load(id);
    const delegation = row && bodyOf<Partial<MessageOf<'task_delegation'>>>(await entry(row.position));
    const description = shorten(delegation?.task?.description ?? id, SUMMARY_LENGTH);
    const reason = reasonIn(closing);
    return {
      summary: `${from}'s task for ${to} is ${status}${assurance ? ` (${assurance})` : ''}: ${description}`,
      lines: reason ? [`Reason: ${reason}`] : [],
      panel: ['task', id],
      details: { task: { id, from, to, description, status, assurance, reason } },
    };
  },
};

export const ANNOUNCED_TYPES = Object.keys(DESCRIBERS) as BusEvent['type'][];

/** Chat tools read `<…>` as a mention or a link, and an agent's words must stay words. */
const escapeForChat = (text: string): string =>
  text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');

export async function payloadOf(entry: Entry, queryContext: QueryContext<PolicyState>): Promise<object> {
  const { event, at } = entry;
  const describe = DESCRIBERS[event.type] as Describer<BusEvent>;
  const { summary, lines = [], panel, details } = await describe(event, entry, queryContext);
  const url = queryContext.config.publicUrl;
  const query = panel ? `?${new URLSearchParams([panel]).toString()}` : '';
  const link = url && `${url.replace(/\/+$/, '')}/${query}`;
  const text = [shorten(summary, SUMMARY_LENGTH), ...lines.map((line) => shorten(line, LINE_LENGTH))].map(
    escapeForChat,
  );
  return {
    event: event.type,
    at: iso(at),
    url,
    link,
    text: [...text, link].filter(Boolean).join('\n'),
    ...details,
  };
}
