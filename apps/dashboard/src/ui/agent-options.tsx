import { type ReactNode, useId, useState } from 'react';
import { useLive } from '../bus/live';
import { Filter } from './forms';

const SUGGESTIONS = 12;

/** Ids to suggest for what has been typed. The bus searches, since there may be thousands. */
function AgentOptions({ id, typed }: { id: string; typed: string | undefined }): ReactNode {
  const params = { search: typed?.trim() || undefined, limit: SUGGESTIONS };
  const { data } = useLive('listAgents', params, { topics: [], keepPrevious: true });
  return (
    <datalist id={id}>
      {data?.agents.map((agent) => (
        <option key={agent.id} value={agent.id} />
      ))}
    </datalist>
  );
}

export function AgentInput({ name, required }: { name: string; required?: boolean }): ReactNode {
  const list = useId();
  const [typed, setTyped] = useState('');
  return (
    <>
      <input
        name={name}
        list={list}
        required={required}
        maxLength={64}
        autoComplete="off"
        autoCapitalize="none"
        onChange={({ target }) => setTyped(target.value)}
      />
      <AgentOptions id={list} typed={typed} />
    </>
  );
}

export function AgentFilter(props: {
  label: string;
  value?: string;
  onChange: (id?: string) => void;
}): ReactNode {
  const list = useId();
  return (
    <>
      <Filter {...props} list={list} onChange={(id) => props.onChange(id?.toLowerCase())} />
      <AgentOptions id={list} typed={props.value} />
    </>
  );
}
