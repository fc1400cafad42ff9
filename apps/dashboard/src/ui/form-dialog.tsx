import { type ReactNode, useLayoutEffect, useRef, useState } from 'react';
import { newId } from '../bus/client';
import { useAction } from '../bus/live';
import { Dialog } from './dialog';
import { readDraft, saveDraft } from './drafts';
import { controlsOf, type Fields, Form } from './forms';

interface Draft {
  requestId: string;
  /** Only the fields that the person changed, so that the others follow their defaults. */
  values: Record<string, string | boolean>;
}

export interface FormDialogProps {
  title: string;
  submit: string;
  danger?: boolean;
  /** Names the draft. Default: the title. */
  draft?: string;
  /** Resolves to what is announced. `requestId` stays the same until it has succeeded, so that a retry counts once. */
  act: (field: Fields, requestId: string) => Promise<string>;
  children?: ReactNode;
}

const valueProperty = ({ type }: { type: string }): string => (type === 'checkbox' ? 'checked' : 'value');

/** A form in a dialog. What was typed is there again when it is opened again. */
export function FormDialog(props: FormDialogProps & { onClose: () => void }): ReactNode {
  const { title, submit, danger, draft: name = title, onClose } = props;
  const ref = useRef<HTMLDivElement>(null);
  const [draft] = useState(
    (): Draft =>
      (JSON.parse(readDraft(name) || 'null') as Draft | null) ?? { requestId: newId(), values: {} },
  );
  const action = useAction(
    async (field: Fields) => {
      const outcome = await props.act(field, draft.requestId);
      saveDraft(name, '');
      return outcome;
    },
    (outcome) => outcome,
  );
  useLayoutEffect(() => {
    for (const control of controlsOf(ref.current!)) {
      if (!Object.hasOwn(draft.values, control.name)) continue;
      Reflect.set(control, valueProperty(control), draft.values[control.name]);
      control.closest('details')?.setAttribute('open', '');
    }
  }, [draft]);
  return (
    <Dialog title={title} onClose={onClose}>
      <div
        ref={ref}
        onChange={({ target }) => {
          const control = target as unknown as HTMLInputElement;
          draft.values[control.name] = Reflect.get(control, valueProperty(control)) as string | boolean;
          saveDraft(name, JSON.stringify(draft));
        }}
      >
        <Form
          action={{ ...action, mutate: (field) => action.mutate(field, { onSuccess: onClose }) }}
          submit={submit}
          danger={danger}
        >
          {props.children}
        </Form>
      </div>
    </Dialog>
  );
}

/** A button that opens a form. */
export function FormButton({
  label,
  button,
  ...form
}: FormDialogProps & {
  label: ReactNode;
  button?: { className?: string; 'aria-label'?: string; title?: string };
}): ReactNode {
  const [open, setOpen] = useState(false);
  return (
    <>
      <button type="button" {...button} onClick={() => setOpen(true)}>
        {label}
      </button>
      {open && <FormDialog {...form} onClose={() => setOpen(false)} />}
    </>
  );
}
