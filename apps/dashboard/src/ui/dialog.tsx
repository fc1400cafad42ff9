import { X } from 'lucide-react';
import { type ReactNode, useId, useLayoutEffect, useRef } from 'react';

interface DialogProps {
  title: ReactNode;
  onClose: () => void;
  /** A tall panel at the side, for reading. A click beside it closes it, which would lose a form's input. */
  drawer?: boolean;
  /** Beside the title. */
  badges?: ReactNode;
  children: ReactNode;
}

/** The browser's own modal dialog, which holds the focus, closes on Escape and gives the focus back. */
export function Dialog({ title, onClose, drawer, badges, children }: DialogProps): ReactNode {
  const ref = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  useLayoutEffect(() => {
    const dialog = ref.current!;
    dialog.showModal();
    if (!drawer) dialog.querySelector<HTMLElement>('input, textarea, select')?.focus();
    return () => dialog.close();
  }, [drawer]);
  return (
    <dialog
      ref={ref}
      className={drawer ? 'drawer' : 'modal'}
      aria-labelledby={titleId}
      onClose={({ target }) => {
        if (target !== ref.current) return;
        // Whether it closes is for its owner to say, who may first want to ask.
        ref.current.showModal();
        onClose();
      }}
      onClick={({ target, detail }) => drawer && target === ref.current && detail === 1 && onClose()}
    >
      <div className="dialog-frame">
        <header>
          <h2 id={titleId}>{title}</h2>
          {badges}
          <button type="button" className="icon" aria-label="Close" onClick={onClose}>
            <X aria-hidden />
          </button>
        </header>
        <div className="dialog-body">{children}</div>
      </div>
    </dialog>
  );
}
