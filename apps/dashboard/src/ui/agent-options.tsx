import { type ReactNode, useId, useState } from 'react';
import { useLive } from '../bus/live';

const SUGGESTIONS = 12;

/** Ids to suggest for what has been typed. The bus searches, since there may be thousands. */
export function AgentOptions({ id, typed }: { id: string; typed: string | undefined }): ReactNode {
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

export function AgentInput(props: { name: string; required?: boolean; defaultValue?: string }): ReactNode {
  const list = useId();
  const [typed, setTyped] = useState('');
  return (
    <>
      <input
        {...props}
        list={list}
        maxLength={200}
        autoComplete="off"
        autoCapitalize="none"
        onChange={({ target }) => setTyped(target.value)}
      />
      <AgentOptions id={list} typed={typed} />
    </>
  );
}
