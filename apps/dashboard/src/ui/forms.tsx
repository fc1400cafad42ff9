import { type ReactNode, useId, useState } from 'react';
import { DecisionButton } from './decision-button';
import { Problem } from './parts';

export function Field(props: { label: string; hint?: string; children: ReactNode }): ReactNode {
  return (
    <label className="field" data-label={props.label}>
      <span>
        {props.label} {props.hint && <small>{props.hint}</small>}
      </span>
      {props.children}
    </label>
  );
}

export function Checkbox(props: {
  name: string;
  checked?: boolean;
  disabled?: boolean;
  children: ReactNode;
}): ReactNode {
  return (
    <label className="checkbox">
      <input type="checkbox" name={props.name} defaultChecked={props.checked} disabled={props.disabled} />
      <span>{props.children}</span>
    </label>
  );
}

/** A field's trimmed text, or undefined if it is blank. */
export type Fields = (name: string) => string | undefined;

function fieldsOf(form: HTMLFormElement): Fields {
  const data = new FormData(form);
  return (name) => (data.get(name) as string | null)?.trim() || undefined;
}

export const numberIn = (text: string | undefined): number | undefined => (text ? Number(text) : undefined);

type Control = HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement;
export const controlsOf = (within: HTMLElement): Control[] => [
  ...within.querySelectorAll<Control>(':is(input, select, textarea)[name]'),
];

const labelsOf = (form: HTMLFormElement): Record<string, string> =>
  Object.fromEntries(
    controlsOf(form).map((control) => [
      control.name,
      control.closest('label')?.dataset.label ?? control.name,
    ]),
  );

interface FormProps {
  action: { mutate: (fields: Fields) => void; isPending: boolean; error: Error | null };
  submit: string;
  danger?: boolean;
  children?: ReactNode;
}

/** A form that keeps its input when the bus refuses it, and says why. Name its fields as the operation does. */
export function Form({ action, submit, danger, children }: FormProps): ReactNode {
  const [labels, setLabels] = useState<Record<string, string>>();
  const Submit = danger ? DecisionButton : 'button';
  return (
    <form
      className="form"
      onSubmit={(event) => {
        event.preventDefault();
        event.stopPropagation();
        setLabels(labelsOf(event.currentTarget));
        action.mutate(fieldsOf(event.currentTarget));
      }}
      // The browser cannot point at a field in a closed section.
      onInvalid={({ target }) => (target as Element).closest('details')?.setAttribute('open', '')}
    >
      {children}
      <Problem error={action.error} labels={labels} />
      <Submit type="submit" className={danger ? 'danger solid' : 'primary'} disabled={action.isPending}>
        {submit}
      </Submit>
    </form>
  );
}

export function Choice<Option extends string>(props: {
  label: string;
  options: Partial<Record<Option, ReactNode>>;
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
