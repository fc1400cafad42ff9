import { type ComponentProps, type ReactNode, useLayoutEffect, useRef, useState } from 'react';

/** Longer than the gap in a double click, and than it takes to see a change and hold back a click. */
const SETTLE_MS = 600;
const MOVE_PX = 4;

const onPageChange = new Set<() => void>();
const notify = (): void => onPageChange.forEach((check) => check());
new MutationObserver(notify).observe(document.body, {
  childList: true,
  subtree: true,
  attributeFilter: ['open'],
});

/** The element over which the mouse last moved. One that slid under a resting mouse is not it. */
let aimedAt: EventTarget | null = null;
addEventListener('pointermove', ({ target }) => (aimedAt = target));

/** Where it is on its page, whatever the scrolling, and how many dialogs are open. */
function placeOf(element: HTMLElement): { top: number; dialogs: number } {
  const scrolled = element.closest('dialog')?.scrollTop ?? scrollY;
  return {
    top: element.getBoundingClientRect().top + scrolled,
    dialogs: document.querySelectorAll('dialog[open]').length,
  };
}

interface Props extends Omit<ComponentProps<'button'>, 'onClick'> {
  onDecide?: () => void;
}

/**
 * A button whose click cannot be taken back. It takes no click that may have been meant for something else: one just
 * after it appeared, moved or was uncovered, the second of a double click, or one from a mouse that never moved to it.
 */
export function DecisionButton({ onDecide, disabled, type = 'button', ...props }: Props): ReactNode {
  const ref = useRef<HTMLButtonElement>(null);
  const [settled, setSettled] = useState(false);

  useLayoutEffect(() => {
    const button = ref.current!;
    let place = placeOf(button);
    let timer = setTimeout(() => setSettled(true), SETTLE_MS);
    const check = (): void => {
      const now = placeOf(button);
      if (Math.abs(now.top - place.top) < MOVE_PX && now.dialogs === place.dialogs) return;
      place = now;
      setSettled(false);
      clearTimeout(timer);
      timer = setTimeout(() => setSettled(true), SETTLE_MS);
    };
    onPageChange.add(check);
    return () => {
      onPageChange.delete(check);
      clearTimeout(timer);
    };
  }, []);

  return (
    <button
      {...props}
      ref={ref}
      type={type}
      aria-disabled={disabled || !settled}
      data-settling={!disabled && !settled ? '' : undefined}
      onClick={(event) => {
        const { detail, pointerType } = event.nativeEvent as PointerEvent;
        // A click from the keyboard has no count, and goes to the button that has the focus, wherever that is.
        const misplaced =
          detail > 1 ||
          (detail === 1 && !settled) ||
          (detail === 1 && pointerType === 'mouse' && !event.currentTarget.contains(aimedAt as Node | null));
        if (disabled || misplaced) event.preventDefault();
        else onDecide?.();
      }}
    />
  );
}
