import { DAY_MS, dayOf, hasOverseerRole, iso, overseenTeam, type Queries, teamKey } from '#domain';
import { type Output, RemitError } from '#protocol';
import type { PolicyState } from '../state';
import { toUsd } from './spend';
import type { DaySpend, ModelSpend } from './state';
import { assertMayNameTeam } from '../permissions';

const DEFAULT_DAYS = 30;
const MAX_ROWS = 10_000;

type Row = Output<'getUsage'>['rows'][number];
type Sum = Pick<Row, 'day' | 'agent' | 'model'> & Omit<ModelSpend, 'model'>;

async function* daysSince(
  state: PolicyState,
  { agent, team }: { agent?: string; team?: string },
  first: number,
): AsyncGenerator<DaySpend> {
  // Taken first, and skipped below: a day that is filed during the scan must count once.
  const latest = new Map([...state.dailyAccounts.entries()].filter(([id]) => (agent ?? id) === id));
  yield* latest.values();
  for await (const { value: past } of state.pastDays.scan(agent ?? (team ? teamKey(team) : ''), {
    descending: true,
  })) {
    if (past.filed_on <= first) return;
    if (past.day < (latest.get(past.agent)?.day ?? 0)) yield past;
  }
}

function add(sum: Omit<ModelSpend, 'model'>, more: ModelSpend): void {
  sum.nano_usd += more.nano_usd;
  sum.input_tokens += more.input_tokens;
  sum.output_tokens += more.output_tokens;
}

const shown = <More>({ nano_usd, ...rest }: More & Omit<ModelSpend, 'model'>) => ({
  ...rest,
  usd: toUsd(nano_usd),
  tokens: rest.input_tokens + rest.output_tokens,
});

export const usageQueries: Queries<PolicyState, 'getUsage'> = {
  getUsage: async ({ state, now }, { caller, input: { since, until, by, ...input } }) => {
    const agent = hasOverseerRole(caller) ? input.agent : (input.agent ?? caller.id);
    if (agent !== caller.id && !hasOverseerRole(caller))
      throw new RemitError('FORBIDDEN', 'An agent reads only its own usage.');
    assertMayNameTeam(caller, input.team);
    const team = input.team ?? overseenTeam(caller);
    const last = until === undefined ? dayOf(now) : dayOf(Date.parse(until));
    const first = since === undefined ? last - DEFAULT_DAYS : dayOf(Date.parse(since));

    const zero = { nano_usd: 0, input_tokens: 0, output_tokens: 0 };
    const total = { ...zero };
    const sums = new Map<string, Sum>();
    for await (const spent of daysSince(state, { agent, team }, first)) {
      if (spent.day < first || spent.day > last || (team ?? spent.team) !== spent.team) continue;
      for (const each of spent.models) {
        const names = {
          day: (by ?? 'day') === 'day' ? iso(spent.day * DAY_MS).slice(0, 10) : null,
          agent: (by ?? 'agent') === 'agent' ? spent.agent : null,
          model: (by ?? 'model') === 'model' ? (each.model ?? null) : null,
        };
        const key = JSON.stringify(names);
        if (!sums.has(key)) sums.set(key, { ...names, ...zero });
        add(sums.get(key) as Sum, each);
        add(total, each);
      }
    }
    const rows = [...sums.values()].sort(
      (a, b) => (b.day ?? '').localeCompare(a.day ?? '') || b.nano_usd - a.nano_usd,
    );
    return {
      rows: rows.slice(0, MAX_ROWS).map(shown),
      total: shown(total),
      truncated: rows.length > MAX_ROWS,
    };
  },
};
