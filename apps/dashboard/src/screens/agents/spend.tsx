import { Coins } from 'lucide-react';
import type { ReactNode } from 'react';
import type { Output } from '#protocol';
import { useLive } from '../../bus/live';
import { useOption } from '../../ui/address';
import { dollars, short, sum } from '../../ui/format';
import { Choice } from '../../ui/forms';
import { Party } from '../../ui/links';
import { Caution, Empty, Loaded } from '../../ui/parts';
import { useFirst } from '../../ui/value';

const DAY_MS = 86_400_000;
const PERIODS = { week: '7 days', month: '30 days', quarter: '90 days' };
const DAYS = { week: 7, month: 30, quarter: 90 };
const UNITS = { usd: 'Dollars', tokens: 'Tokens' };
/** The agents that spent most each have a colour. The rest share one. */
const COLOURS = 6;

type Unit = keyof typeof UNITS;
type Rows = Output<'getUsage'>['rows'];

const amountIn = (unit: Unit, amount: number): string =>
  unit === 'usd' ? dollars(amount) : `${short(amount)} tokens`;
const totalOf = (rows: Rows, unit: Unit): number => sum(rows.map((row) => row[unit]));
const dayLabel = (day: string): string =>
  new Date(day).toLocaleDateString(undefined, { month: 'short', day: 'numeric', timeZone: 'UTC' });

function SpendByAgent({ rows, days, unit }: { rows: Rows; days: string[]; unit: Unit }): ReactNode {
  const agents = [...Map.groupBy(rows, ({ agent }) => agent!)]
    .map(([agent, rows]) => ({ agent, rows, total: totalOf(rows, unit) }))
    .sort((a, b) => b.total - a.total);
  const [listed, more] = useFirst(agents);
  const others = { agent: 'others', rows: agents.slice(COLOURS).flatMap(({ rows }) => rows) };
  const series = [...agents.slice(0, COLOURS), others].map(({ agent, rows }) => ({
    agent,
    byDay: Map.groupBy(rows, ({ day }) => day),
  }));
  const columns = days.map((day) => series.map(({ byDay }) => totalOf(byDay.get(day) ?? [], unit)));
  const peak = Math.max(...columns.map(sum));
  return (
    <>
      <figure className="card spend">
        <figcaption className="muted">Up to {amountIn(unit, peak)} a day, by UTC days</figcaption>
        <div className="columns">
          {columns.map((amounts, i) => (
            <div key={days[i]}>
              {amounts.map(
                (amount, rank) =>
                  amount > 0 && (
                    <i
                      key={rank}
                      role="img"
                      className={`series-${rank}`}
                      title={`${series[rank]!.agent}, ${dayLabel(days[i]!)}: ${amountIn(unit, amount)}`}
                      style={{ height: `${(100 * amount) / peak}%` }}
                    />
                  ),
              )}
            </div>
          ))}
        </div>
        <p className="axis fine">
          {[days[0]!, days[days.length >> 1]!, days.at(-1)!].map((day) => (
            <span key={day}>{dayLabel(day)}</span>
          ))}
        </p>
      </figure>
      <table className="card">
        <thead>
          <tr>
            <th>Agent</th>
            <th className="number">Today</th>
            <th className="number">Dollars</th>
            <th className="number">Tokens</th>
          </tr>
        </thead>
        <tbody>
          {listed.map(({ agent, rows }, rank) => (
            <tr key={agent}>
              <td className="main-cell">
                <i className={`swatch series-${Math.min(rank, COLOURS)}`} /> <Party id={agent} />
              </td>
              <td className="number">
                {amountIn(
                  unit,
                  totalOf(
                    rows.filter(({ day }) => day === days.at(-1)),
                    unit,
                  ),
                )}
              </td>
              <td className="number">{dollars(totalOf(rows, 'usd'))}</td>
              <td className="number">{short(totalOf(rows, 'tokens'))}</td>
            </tr>
          ))}
        </tbody>
      </table>
      {more}
    </>
  );
}

export function Spend(): ReactNode {
  const [period, setPeriod] = useOption<keyof typeof PERIODS>('period', {
    month: true,
    week: true,
    quarter: true,
  });
  const [unit, setUnit] = useOption<Unit>('unit', UNITS);
  const days = Array.from({ length: DAYS[period] }, (_, i) =>
    new Date(Date.now() - i * DAY_MS).toISOString().slice(0, 10),
  ).reverse();
  const query = useLive('getUsage', { since: days[0] }, { topics: ['tasks'], minIntervalMs: 10_000 });
  return (
    <>
      <div className="toolbar spread">
        <h2>{query.data && `${amountIn(unit, query.data.total[unit])} in ${PERIODS[period]}`}</h2>
        <Choice label="Unit" options={UNITS} value={unit} onChange={setUnit} />
        <Choice label="Period" options={PERIODS} value={period} onChange={setPeriod} />
      </div>
      <Loaded query={query}>
        {({ rows, truncated }) =>
          rows.length === 0 ? (
            <Empty icon={Coins} title="No spending was reported">
              It appears here once a worker reports what its tasks cost.
            </Empty>
          ) : (
            <>
              {truncated && (
                <Caution>The plot and the table leave some spending out. Choose a shorter period.</Caution>
              )}
              <SpendByAgent rows={rows} days={days} unit={unit} />
            </>
          )
        }
      </Loaded>
    </>
  );
}
