import type { UseQueryResult } from '@tanstack/react-query';
import { CircleAlert, type LucideIcon, TriangleAlert } from 'lucide-react';
import type { ReactNode } from 'react';
import { explain } from './errors';
import { Text } from './text';

export type Tone = 'plain' | 'accent' | 'good' | 'warn' | 'bad';

export function Badge({ tone = 'plain', children }: { tone?: Tone; children: ReactNode }): ReactNode {
  return <span className={`badge ${tone}`}>{children}</span>;
}

export function Screen(props: {
  title: string;
  lead: ReactNode;
  actions?: ReactNode;
  children: ReactNode;
}): ReactNode {
  return (
    <>
      <header className="screen-head">
        <div>
          <h1>{props.title}</h1>
          <p className="muted">{props.lead}</p>
        </div>
        <div className="actions">{props.actions}</div>
      </header>
      {props.children}
    </>
  );
}

/** What stands where there is nothing yet. It says what to do next. */
export function Empty(props: { icon: LucideIcon; title: string; children: ReactNode }): ReactNode {
  return (
    <div className="empty">
      <props.icon aria-hidden />
      <strong>{props.title}</strong>
      <p>{props.children}</p>
    </div>
  );
}

export function Problem({
  error,
  labels,
}: {
  error: Error | null | undefined;
  labels?: Record<string, string>;
}): ReactNode {
  return (
    error && (
      <p role="alert" className="problem">
        <CircleAlert aria-hidden /> <Text>{explain(error, labels)}</Text>
      </p>
    )
  );
}

/** Shows a read's answer. One that has failed since keeps its last answer, under the reason. */
export function Loaded<Data>(props: {
  query: UseQueryResult<Data>;
  children: (data: Data) => ReactNode;
}): ReactNode {
  const { data, error } = props.query;
  return (
    <>
      <Problem error={error} />
      {data !== undefined ? props.children(data) : !error && <div className="skeleton" aria-busy />}
    </>
  );
}

/** Names and values. One with no value is left out. */
export function Facts({ of }: { of: Record<string, ReactNode> }): ReactNode {
  return (
    <dl className="facts">
      {Object.entries(of).map(
        ([name, value]) =>
          (value || value === 0) && (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}

export function Caution({ children }: { children: ReactNode }): ReactNode {
  return (
    <p className="caution">
      <TriangleAlert aria-hidden /> <span>{children}</span>
    </p>
  );
}

export function Section({ title, children }: { title: string; children: ReactNode }): ReactNode {
  return (
    <section className="section">
      <h3>{title}</h3>
      {children}
    </section>
  );
}

export function Bullets({ items }: { items: readonly string[] }): ReactNode {
  return (
    <ul className="bullets">
      {items.map((item, i) => (
        <li key={i}>
          <Text>{item}</Text>
        </li>
      ))}
    </ul>
  );
}

export function Sparkline({ values, label }: { values: readonly number[]; label: string }): ReactNode {
  const peak = Math.max(1, ...values);
  const line = values.map((value, i) => `${i},${(19 - (18 * value) / peak).toFixed(1)}`).join(' ');
  const last = values.length - 1;
  return (
    <svg
      className="sparkline"
      viewBox={`0 0 ${last} 20`}
      preserveAspectRatio="none"
      role="img"
      aria-label={label}
    >
      <polygon points={`0,20 ${line} ${last},20`} />
      <polyline points={line} />
    </svg>
  );
}
