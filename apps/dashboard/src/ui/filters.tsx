import { Search } from 'lucide-react';
import { type ReactNode, useEffect, useEffectEvent, useId, useState } from 'react';
import { changeAddress, useAddress } from './address';
import { AgentOptions } from './agent-options';

/** Controls whose values are in the address, under `name`. */

const TYPING_MS = 250;
const ID = /^[a-z0-9][a-z0-9_-]{0,63}$/i;

interface FilterProps {
  name: string;
  label: string;
}

/** A debounced text filter. A value that `problemOf` finds fault with is not searched for. */
export function Filter(
  props: FilterProps & {
    list?: string;
    lowerCase?: boolean;
    problemOf?: (value: string) => string | undefined;
  },
): ReactNode {
  const value = useAddress()[props.name];
  const [draft, setDraft] = useState<string>();
  const typed = (props.lowerCase ? draft?.toLowerCase() : draft)?.trim();
  const problem = typed ? props.problemOf?.(typed) : undefined;

  const commit = (): void => {
    if (draft !== undefined && !problem) changeAddress({ [props.name]: typed || undefined }, { typed: true });
  };
  const commitLatest = useEffectEvent(commit);
  useEffect(() => {
    const timer = setTimeout(() => commitLatest(), TYPING_MS);
    return () => clearTimeout(timer);
  }, [draft]);
  // Back, or a link, has changed the filter.
  const [seen, setSeen] = useState(value);
  if (value !== seen) {
    setSeen(value);
    if (value !== (typed || undefined)) setDraft(undefined);
  }

  return (
    <label className="filter">
      <Search aria-hidden />
      <input
        type="search"
        list={props.list}
        autoComplete="off"
        aria-label={props.label}
        aria-invalid={problem !== undefined}
        placeholder={props.label}
        maxLength={200}
        autoCapitalize="none"
        spellCheck={false}
        value={draft ?? value ?? ''}
        onChange={({ target }) => setDraft(target.value)}
        onBlur={commit}
      />
      {problem && <small role="alert">{problem}</small>}
    </label>
  );
}

export const IdFilter = (props: FilterProps & { list?: string }): ReactNode => (
  <Filter
    {...props}
    lowerCase
    problemOf={(id) => (ID.test(id) ? undefined : 'Give one id: letters, digits, _ and -.')}
  />
);

export function AgentFilter(props: FilterProps): ReactNode {
  const list = useId();
  return (
    <>
      <IdFilter {...props} list={list} />
      <AgentOptions id={list} typed={useAddress()[props.name]} />
    </>
  );
}

/** `options` has the label of each value. The value '' is no filter. */
export function SelectFilter({
  name,
  label,
  options,
}: FilterProps & { options: Record<string, string> }): ReactNode {
  return (
    <select
      aria-label={label}
      value={useAddress()[name] ?? ''}
      onChange={({ target }) => changeAddress({ [name]: target.value || undefined })}
    >
      {Object.entries(options).map(([value, text]) => (
        <option key={value} value={value}>
          {text}
        </option>
      ))}
    </select>
  );
}
