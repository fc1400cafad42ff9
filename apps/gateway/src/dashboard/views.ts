import { type Actor, cursorOf, hasOverseerRole, iso, isOverseer, overseenTeam } from '#domain';
import type { Activity, Input, Output, TrafficItem } from '#protocol';
import { Series, STEPS } from './series';
import { AGENT, LINK, MINUTE_MS, minuteOf, REFUSAL, type TrafficRecord, type Traffic } from './traffic';

/** What each may see of the traffic: a global overseer all of it, and others what they or their team took part in. */

export interface Viewer extends Actor {
  /** Whether a party was in the viewer's team at a position of the log, or is now. */
  inTeam?: (party: string, position?: number) => boolean;
}

type Flows = Omit<Output<'getFlows'>, 'since'>;

const NOTHING = new Series(Object.keys(AGENT).length);

/** Whether the viewer is shown what this party does. */
function follows(viewer: Viewer, party: string | undefined, position?: number): boolean {
  if (isOverseer(viewer) || party === viewer.id) return true;
  return (
    party !== undefined && overseenTeam(viewer) !== undefined && viewer.inTeam?.(party, position) === true
  );
}

export function flowsOf(traffic: Traffic, viewer: Viewer, input: Input<'getFlows'>, now: number): Flows {
  const first = minuteOf(now) - input.minutes + 1;
  const links: Flows['links'] = [];
  for (const [from, outgoing] of traffic.links) {
    for (const [to, series] of outgoing) {
      if (![undefined, from, to].includes(input.agent)) continue;
      if (!follows(viewer, from) && !follows(viewer, to)) continue;
      const messages = series.sum(first, LINK.messages);
      const dead_letters = series.sum(first, LINK.deadLetters);
      if (messages + dead_letters > 0) links.push({ from, to, messages, dead_letters });
    }
  }
  const refused: Flows['refused'] = [];
  for (const [agent, series] of traffic.agents) {
    const refusals =
      (input.agent ?? agent) === agent && follows(viewer, agent) ? series.sum(first, AGENT.refusals) : 0;
    if (refusals > 0) refused.push({ agent, refusals });
  }
  const all = isOverseer(viewer) && input.agent === undefined;
  return {
    total: {
      links: links.length,
      messages: all ? traffic.whole.sum(first, AGENT.sent) : links.reduce((n, link) => n + link.messages, 0),
      refusals: all
        ? traffic.whole.sum(first, AGENT.refusals)
        : refused.reduce((n, each) => n + each.refusals, 0),
    },
    links: links
      .sort((a, b) => b.dead_letters - a.dead_letters || b.messages - a.messages)
      .slice(0, input.limit),
    refused: refused.sort((a, b) => b.refusals - a.refusals).slice(0, input.limit),
  };
}

export function visibleRecords(
  traffic: Traffic,
  viewer: Viewer,
  input: Input<'listPassages'>,
): TrafficRecord[] {
  const { kind, task_id, limit } = input;
  const before = cursorOf(input.after) ?? Infinity;
  // An agent may not learn, even by filtering, who else got a message that it was sent.
  const shown = ({ from, to, position }: TrafficRecord): readonly string[] =>
    follows(viewer, from, position)
      ? to
      : to.filter((each) => follows(viewer, each, position) || each.startsWith('#'));
  const heard = ({ from, audience, position }: TrafficRecord, party: string): boolean =>
    audience?.has(party) === true && (follows(viewer, from, position) || follows(viewer, party, position));
  const involves = (each: TrafficRecord, party: string): boolean =>
    party === each.from || shown(each).includes(party) || heard(each, party);
  const isVisible = (each: TrafficRecord): boolean =>
    [each.from, ...each.to].some((party) => follows(viewer, party, each.position)) || heard(each, viewer.id);
  const wanted = (each: TrafficRecord): boolean =>
    each.position < before &&
    (kind ?? each.kind) === each.kind &&
    (task_id ?? each.task_id) === each.task_id &&
    isVisible(each) &&
    (input.agent === undefined || involves(each, input.agent));
  return [
    ...(kind === REFUSAL ? [] : traffic.messages.find(wanted, limit)),
    ...traffic.refusals.find(wanted, limit),
  ]
    .sort((a, b) => b.position - a.position)
    .slice(0, limit)
    .map((each) => (shown(each) === each.to ? each : { ...each, to: shown(each), recipients: 1 }));
}

export const trafficItemOf = (record: TrafficRecord, preview?: string): TrafficItem => ({
  position: record.position,
  at: iso(record.at),
  kind: record.kind,
  from: record.from ?? null,
  to: record.to[0] ?? null,
  recipients: record.recipients,
  ref: record.ref ?? null,
  task_id: record.task_id ?? null,
  code: record.code ?? null,
  preview: record.reason ?? preview ?? null,
});

/** The series that add up to all that an overseer sees. */
function wholeFor(traffic: Traffic, viewer: Viewer): Series[] {
  if (isOverseer(viewer)) return [traffic.whole];
  return [
    NOTHING,
    ...[...traffic.agents].filter(([agent]) => follows(viewer, agent)).map(([, series]) => series),
  ];
}

export function activityOf(
  traffic: Traffic,
  viewer: Viewer,
  { agents }: Input<'getActivity'>,
  now: number,
): Omit<Output<'getActivity'>, 'since'> {
  const last = minuteOf(now);
  const view = (agent: string | null): Activity => {
    const parts = agent === null ? wholeFor(traffic, viewer) : [traffic.agents.get(agent) ?? NOTHING];
    const column = (name: keyof typeof AGENT): number[] =>
      parts
        .map((series) => series.values(last, AGENT[name]))
        .reduce((sums, values) => sums.map((sum, i) => sum + values[i]!));
    const [responses, refusals] = [column('responses'), column('refusals')];
    return {
      agent,
      sent: column('sent'),
      received: column('received'),
      responses,
      response_ms: column('responseMs').map((ms, i) => (responses[i] ? Math.round(ms / responses[i]) : null)),
      errors: column('faults').map((faults, i) => faults + refusals[i]!),
    };
  };
  const visible = agents?.filter((agent) => follows(viewer, agent)) ?? [
    hasOverseerRole(viewer) ? null : viewer.id,
  ];
  return { start: iso((last - STEPS + 1) * MINUTE_MS), step_ms: MINUTE_MS, series: visible.map(view) };
}
