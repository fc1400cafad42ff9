import { ArrowRight } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { addressWith, NO_PANEL, type Panel, useAddress } from './address';
import { Text } from './text';

export function Open(props: {
  panel: Panel;
  id: string;
  tab?: string;
  className?: string;
  children?: ReactNode;
}): ReactNode {
  useAddress();
  return (
    <Link
      href={addressWith({ ...NO_PANEL, [props.panel]: props.id, tab: props.tab })}
      className={props.className}
    >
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
