import { ArrowRight } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link, useLocation } from 'wouter';
import { useSearch } from 'wouter/use-browser-location';
import { Text } from './text';

/** Filters and open panels live in the address, so that any view can be shared, and Back closes a panel. */

type Changes = Record<string, string | undefined>;

/** Each of these opens a panel over any screen, one at a time. */
const PANELS = {
  task: undefined,
  agent: undefined,
  message: undefined,
  contract: undefined,
  escalation: undefined,
  approval: undefined,
};
export type Panel = keyof typeof PANELS;

function addressWith(changes: Changes): string {
  const search = new URLSearchParams(location.search);
  for (const [name, value] of Object.entries(changes)) {
    if (value === undefined) search.delete(name);
    else search.set(name, value);
  }
  return search.size > 0 ? `${location.pathname}?${search}` : location.pathname;
}

export function useAddress(): [Changes, (changes: Changes) => void] {
  const [, navigate] = useLocation();
  const values = Object.fromEntries(new URLSearchParams(useSearch()));
  return [values, (changes) => navigate(addressWith(changes), { replace: true })];
}

export function Open(props: {
  panel: Panel;
  id: string;
  className?: string;
  children?: ReactNode;
}): ReactNode {
  useSearch();
  return (
    <Link href={addressWith({ ...PANELS, [props.panel]: props.id })} className={props.className}>
      {props.children ?? <Text>{props.id}</Text>}
    </Link>
  );
}

const NOT_IDENTITIES: Record<string, string> = { _bus: 'the bus', _humans: 'the humans' };

export const nameOfParty = (id: string): string => (id.startsWith('_') ? (NOT_IDENTITIES[id] ?? id) : id);
export const isIdentity = (id: string): boolean => !/^[_#]/.test(id);

/** An identity, a channel, the humans' queue or the bus. */
export function Party({ id }: { id: string }): ReactNode {
  if (isIdentity(id)) return <Open panel="agent" id={id} className="party" />;
  return (
    <span className="party other">
      <Text>{nameOfParty(id)}</Text>
    </span>
  );
}

export function Route({ from, to }: { from: string; to?: string | null }): ReactNode {
  return (
    <span className="route">
      <Party id={from} />
      {to && (
        <>
          <ArrowRight role="img" aria-hidden={false} aria-label="to" />
          <Party id={to} />
        </>
      )}
    </span>
  );
}

export const TaskLink = ({ id }: { id: string }): ReactNode => <Open panel="task" id={id} className="id" />;
