import { type Caller, cursorOf, iso, isOverseer } from '#domain';
import type { Activity, Input, Output, TrafficItem } from '#protocol';
import { Series, STEPS } from './series';
import { AGENT, LINK, MINUTE_MS, minuteOf, REFUSAL, type TrafficRecord, type Traffic } from './traffic';

/** What each role may see of the traffic: an overseer all of it, and an agent what it took part in. */

type Viewer = Pick<Caller, 'id' | 'role'>;
type Flows = Omit<Output<'getFlows'>, 'since'>;

const NOTHING = new Series(Object.keys(AGENT).length);

/** The parties that a record must involve for it to be shown. */
const partiesFor = (viewer: Viewer, agent: string | undefined): string[] =>
  [agent, isOverseer(viewer) ? undefined : viewer.id].filter((party) => party !== undefined);

export function flowsOf(traffic: Traffic, viewer: Viewer, input: Input<'getFlows'>, now: number): Flows {
  const first = minuteOf(now) - input.minutes + 1;
  const parties = partiesFor(viewer, input.agent);
  const links: Flows['links'] = [];
  for (const [from, outgoing] of traffic.links) {
    for (const [to, series] of outgoing) {
      if (!parties.every((party) => party === from || party === to)) continue;
      const messages = series.sum(first, LINK.messages);
      const dead_letters = series.sum(first, LINK.deadLetters);
      if (messages + dead_letters > 0) links.push({ from, to, messages, dead_letters });
    }
  }
  const refused: Flows['refused'] = [];
  for (const [agent, series] of traffic.agents) {
    const refusals = parties.every((party) => party === agent) ? series.sum(first, AGENT.refusals) : 0;
    if (refusals > 0) refused.push({ agent, refusals });
  }
  const all = parties.length === 0;
  return {
    total: {
      links: links.length,
      messages: all ? traffic.whole.sum(first, AGENT.sent) : links.reduce((n, link) => n + link.messages, 0),
      refusals: all ? traffic.whole.sum(first, AGENT.refusals) : (refused[0]?.refusals ?? 0),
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
  const parties = partiesFor(viewer, input.agent);
  // An agent may not learn, even by filtering, who else got a message that it was sent.
  const shown = ({ from, to }: TrafficRecord): readonly string[] =>
    isOverseer(viewer) || from === viewer.id
      ? to
      : to.filter((each) => each === viewer.id || each.startsWith('#'));
  const heard = ({ from, audience }: TrafficRecord, party: string): boolean =>
    audience?.has(party) === true && (isOverseer(viewer) || viewer.id === from || viewer.id === party);
  const wanted = (each: TrafficRecord): boolean =>
    each.position < before &&
    (kind ?? each.kind) === each.kind &&
    (task_id ?? each.task_id) === each.task_id &&
    parties.every((party) => party === each.from || shown(each).includes(party) || heard(each, party));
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

export function activityOf(
  traffic: Traffic,
  viewer: Viewer,
  { agents }: Input<'getActivity'>,
  now: number,
): Omit<Output<'getActivity'>, 'since'> {
  const last = minuteOf(now);
  const view = (agent: string | null): Activity => {
    const series = agent === null ? traffic.whole : (traffic.agents.get(agent) ?? NOTHING);
    const column = (name: keyof typeof AGENT): number[] => series.values(last, AGENT[name]);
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
  const visible = isOverseer(viewer)
    ? (agents ?? [null])
    : (agents ?? [viewer.id]).filter((agent) => agent === viewer.id);
  return { start: iso((last - STEPS + 1) * MINUTE_MS), step_ms: MINUTE_MS, series: visible.map(view) };
}
