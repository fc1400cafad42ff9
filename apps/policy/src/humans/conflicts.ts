import {
  bodyOf,
  type Context,
  escalate,
  type Evolutions,
  iso,
  issue,
  notFound,
  pageOf,
  type Proposal,
  type Queries,
  type QueryContext,
  readMessages,
  sortable,
  type Timer,
} from '#domain';
import { type ConflictView, DECISIONS, type MessageOf, RemitError, shorten } from '#protocol';
import {
  addressee,
  mayMention,
  misaddressed,
  type Planner,
  reachable,
  tell,
  unknownAgents,
} from '../mail/plan';
import { assertMayBeResolver, conflictToRule, seesConflict } from '../permissions';
import type { Conflict } from './state';
import type { PolicyState } from '../state';
import { comparablePath, normalizePath } from '../tasks/paths';

type Request = MessageOf<'conflict_arbitration'>;
type Ruling = NonNullable<Conflict['ruling']>;

export const planArbitration: Planner<'conflict_arbitration'> = (
  state,
  { message, sender, ref },
  { now, config },
) => {
  const { change_a, change_b, files_in_conflict, deadline = iso(now + config.conflictMs) } = message.conflict;
  const resolver = addressee(state, sender, message.to).id;
  // A party is shown the conflict and sent the ruling, so a name that the sender cannot reach stays only text.
  const isParty = (agent: string | undefined): agent is string =>
    agent !== undefined && mayMention(state, sender, agent);
  const parties = [change_a.agent, change_b.agent].filter(isParty);
  assertMayBeResolver({ from: sender.id, parties, resolver });
  const files = [
    ...new Map(files_in_conflict.map((file) => [comparablePath(file), normalizePath(file)])).values(),
  ];
  return {
    recipients: [resolver],
    events: [
      { type: 'conflict.opened', conflict_id: ref, from: sender.id, resolver, parties, files, deadline },
    ],
    warnings: unknownAgents(state, {
      'conflict.change_a.agent': isParty(change_a.agent) ? change_a.agent : undefined,
      'conflict.change_b.agent': isParty(change_b.agent) ? change_b.agent : undefined,
    }),
  };
};

const audienceOf = (state: PolicyState, { from, parties }: Conflict): string[] =>
  reachable(state, [from, ...parties]);

/** Closes the question that the humans were asked about a conflict, if it is open. */
function withdrawEscalation(state: PolicyState, { escalation_id }: Conflict, reason: string): Proposal[] {
  const asked = escalation_id === undefined ? undefined : state.escalations.get(escalation_id);
  return asked ? [{ type: 'escalation.closed', escalation_id: asked.id, agent: asked.agent, reason }] : [];
}

const rule = (state: PolicyState, conflict: Conflict, { by, decision }: Ruling): Proposal[] => [
  { type: 'conflict.resolved', conflict_id: conflict.id, by, decision },
  ...withdrawEscalation(state, conflict, `${by} ruled`),
];

export const planResolution: Planner<'conflict_resolution'> = (state, { message, sender }) => {
  const { conflict_id: id, decision } = message;
  const conflict = conflictToRule(state, sender, id);
  if (conflict.ruling) {
    throw new RemitError(
      'ALREADY_DECIDED',
      `${conflict.ruling.by} has already ruled ${conflict.ruling.decision}.`,
    );
  }
  if (conflict.moot)
    throw new RemitError('ALREADY_DECIDED', `${conflict.from} was revoked, so its conflict needs no ruling.`);
  const recipients = audienceOf(state, conflict);
  const events = rule(state, conflict, { by: sender.id, decision });
  return { recipients, events, warnings: misaddressed(state, sender, message.to, recipients) };
};

/** A human's answer to an escalated conflict is its ruling. */
export function ruleByAnswer(
  state: PolicyState,
  id: string,
  ruling: Ruling,
  answer: string,
  context: Context,
): Proposal[] {
  const conflict = state.conflicts.get(id) as Conflict;
  const { by, decision } = ruling;
  const resolution = {
    type: 'conflict_resolution',
    conflict_id: id,
    decision,
    rationale: `${by} ruled: ${answer}`,
  } as const;
  return [issue(context, audienceOf(state, conflict), resolution), ...rule(state, conflict, ruling)];
}

export const conflictDeadlines: Timer<PolicyState, Conflict> = {
  table: (state) => state.conflicts,
  dueAt: ({ deadline, escalation_id, moot }) =>
    escalation_id || moot ? undefined : Math.max(1, Date.parse(deadline)),
  fire: ({ id, from, resolver, position, files }, _state, context) => {
    const { conflict } = bodyOf<Request>(context.entry(position));
    const sides = (['change_a', 'change_b'] as const).map((side) => {
      const { agent = 'someone', description = 'no description' } = conflict[side];
      return `${side}, by ${agent}: ${shorten(description, 2000)}`;
    });
    const question = [
      `${resolver} has not ruled on a conflict in ${files.slice(0, 10).join(', ')}. Which stands?`,
      ...sides,
    ];
    const asked = {
      reason: 'conflict_unresolved',
      question: question.join('\n'),
      options: [...DECISIONS],
      conflict_id: id,
    };
    return [escalate(context, from, { kind: 'conflict', conflict_id: id }, asked)];
  },
};

/** Closes each conflict of a revoked identity's in a commit of its own, so that the revoke itself stays small. */
export const mootConflicts: Timer<PolicyState, Conflict> = {
  table: (state) => state.conflicts,
  dueAt: ({ moot }) => (moot ? 0 : undefined),
  fire: (conflict, state, context) => {
    const { id: conflict_id, from, resolver } = conflict;
    const reason = `${from} was revoked`;
    return [
      { type: 'conflict.closed', conflict_id, from },
      ...withdrawEscalation(state, conflict, reason),
      ...tell(state, context, { agent: resolver }, 'conflict.closed', { conflict_id, reason }),
    ];
  },
};

function archive(state: PolicyState, id: string, ruling?: Ruling): void {
  const conflict = state.conflicts.get(id);
  state.conflicts.delete(id);
  if (conflict) state.resolvedConflicts.put(id, { ...conflict, ruling });
}

export const conflictEvolutions: Evolutions<PolicyState> = {
  'conflict.opened': (
    state,
    { conflict_id: id, from, resolver, parties, files, deadline },
    { position, at },
  ) =>
    state.conflicts.set(id, {
      id,
      position: position - 1,
      created_at: at,
      from,
      resolver,
      parties,
      files,
      deadline,
    }),
  'escalation.opened': (state, { matter: cause, escalation_id }) => {
    if (cause?.kind === 'conflict') state.conflicts.update(cause.conflict_id, { escalation_id });
  },
  'conflict.resolved': (state, { conflict_id, by, decision }) =>
    archive(state, conflict_id, { by, decision }),
  'conflict.closed': (state, { conflict_id }) => archive(state, conflict_id),
  'agent.revoked': ({ conflicts }, { agent }) => {
    for (const id of [...conflicts.keysWhere('from', agent)]) conflicts.update(id, { moot: true });
  },
};

async function viewConflict({ entry }: QueryContext<PolicyState>, row: Conflict): Promise<ConflictView> {
  return {
    id: row.id,
    from: row.from,
    resolver: row.resolver,
    status: row.ruling ? 'resolved' : row.moot ? 'closed' : 'open',
    files_in_conflict: row.files,
    deadline: row.deadline,
    escalation_id: row.escalation_id ?? null,
    decision: row.ruling?.decision ?? null,
    resolved_by: row.ruling?.by ?? null,
    created_at: iso(row.created_at),
    conflict: bodyOf<Request>(await entry(row.position)).conflict,
  };
}

export const conflictQueries: Queries<PolicyState, 'listConflicts' | 'getConflict'> = {
  listConflicts: async (queryContext, { caller, input }) => {
    const file = input.file && comparablePath(input.file);
    const found = [...queryContext.state.conflicts.values()].filter(
      (conflict) =>
        seesConflict(queryContext.state, caller, conflict) &&
        (!file || conflict.files.some((each) => comparablePath(each) === file)),
    );
    const keyOf = ({ position }: Conflict): string => sortable(position);
    const { items, next } = await readMessages(
      queryContext,
      pageOf(found, keyOf, input),
      ({ position }) => position,
      keyOf,
    );
    return { conflicts: await Promise.all(items.map(([row]) => viewConflict(queryContext, row))), next };
  },

  getConflict: async (queryContext, { caller, input: { id } }) => {
    const row = queryContext.state.conflicts.get(id) ?? (await queryContext.state.resolvedConflicts.load(id));
    if (!row || !seesConflict(queryContext.state, caller, row)) throw notFound('conflict', id);
    return viewConflict(queryContext, row);
  },
};
