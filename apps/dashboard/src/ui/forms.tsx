import { ChevronLeft, ChevronRight, Search } from 'lucide-react';
import { type ReactNode, useEffect, useEffectEvent, useId, useState } from 'react';
import { Problem } from './parts';

const TYPING_MS = 250;

export function Field(props: { label: string; hint?: string; children: ReactNode }): ReactNode {
  return (
    <label className="field">
      <span>
        {props.label} {props.hint && <small>{props.hint}</small>}
      </span>
      {props.children}
    </label>
  );
}

/** A field's trimmed text, or undefined if it is blank. */
export type Fields = (name: string) => string | undefined;

export function fieldsOf(form: HTMLFormElement): Fields {
  const data = new FormData(form);
  return (name) => (data.get(name) as string | null)?.trim() || undefined;
}

interface FormProps {
  action: { mutate: (fields: Fields) => void; isPending: boolean; error: Error | null };
  submit: string;
  danger?: boolean;
  children?: ReactNode;
}

/** A form that keeps its input when the bus refuses it, and says why. */
export function Form({ action, submit, danger, children }: FormProps): ReactNode {
  return (
    <form
      className="form"
      onSubmit={(event) => {
        event.preventDefault();
        event.stopPropagation();
        action.mutate(fieldsOf(event.currentTarget));
      }}
    >
      {children}
      <Problem error={action.error} />
      <button className={danger ? 'danger solid' : 'primary'} disabled={action.isPending}>
        {submit}
      </button>
    </form>
  );
}

export function Choice<Option extends string>(props: {
  label: string;
  options: Record<Option, string>;
  value: Option;
  onChange: (option: Option) => void;
}): ReactNode {
  const name = useId();
  return (
    <div role="radiogroup" aria-label={props.label} className="choice">
      {(Object.keys(props.options) as Option[]).map((option) => (
        <label key={option}>
          <input
            type="radio"
            name={name}
            checked={option === props.value}
            onChange={() => props.onChange(option)}
          />
          {props.options[option]}
        </label>
      ))}
    </div>
  );
}

/** A debounced text filter. */
export function Filter(props: {
  label: string;
  value?: string;
  list?: string;
  onChange: (value?: string) => void;
}): ReactNode {
  const [draft, setDraft] = useState<string>();
  const commit = useEffectEvent((text: string) => props.onChange(text.trim() || undefined));
  useEffect(() => {
    if (draft === undefined) return;
    const timer = setTimeout(() => commit(draft), TYPING_MS);
    return () => clearTimeout(timer);
  }, [draft]);
  return (
    <label className="filter">
      <Search aria-hidden />
      <input
        type="search"
        list={props.list}
        autoComplete="off"
        aria-label={props.label}
        placeholder={props.label}
        maxLength={200}
        autoCapitalize="none"
        spellCheck={false}
        value={draft ?? props.value ?? ''}
        onChange={({ target }) => setDraft(target.value)}
        onBlur={() => {
          if (draft !== undefined) props.onChange(draft.trim() || undefined);
          setDraft(undefined);
        }}
      />
    </label>
  );
}

export interface Pages {
  after: string | undefined;
  cursors: string[];
  turnTo: (cursors: string[]) => void;
}

/** One page at a time, so that what is kept live stays small. It starts over when `filters` change. */
export function usePages(...filters: unknown[]): Pages {
  const key = JSON.stringify(filters);
  const [state, setState] = useState({ key, cursors: [] as string[] });
  const cursors = state.key === key ? state.cursors : [];
  return { after: cursors.at(-1), cursors, turnTo: (cursors) => setState({ key, cursors }) };
}

export function Pager({
  pages: { cursors, turnTo },
  next,
}: {
  pages: Pages;
  next: string | null;
}): ReactNode {
  if (cursors.length === 0 && next === null) return null;
  return (
    <div className="pager">
      <button disabled={cursors.length === 0} onClick={() => turnTo(cursors.slice(0, -1))}>
        <ChevronLeft aria-hidden /> Previous
      </button>
      <span className="muted">Page {cursors.length + 1}</span>
      <button disabled={next === null || next === cursors.at(-1)} onClick={() => turnTo([...cursors, next!])}>
        Next <ChevronRight aria-hidden />
      </button>
    </div>
  );
}
