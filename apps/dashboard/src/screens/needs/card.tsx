import { type ReactNode, useLayoutEffect, useRef } from 'react';
import { Party, TaskLink } from '../../ui/links';
import type { Tone } from '../../ui/parts';
import { Ago } from '../../ui/time';

interface CardProps {
  tone: Tone;
  badges: ReactNode;
  from: string;
  task: string | null;
  at: string;
  children: ReactNode;
}

/** One thing to decide. When it is removed, keyboard focus moves to the next card, never to a button. */
export function Card({ tone, badges, from, task, at, children }: CardProps): ReactNode {
  const ref = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    const card = ref.current!;
    return () => {
      if (!card.contains(document.activeElement)) return;
      const nextCard = card.parentElement?.querySelector<HTMLElement>(':focus-within + article');
      (nextCard ?? card.closest<HTMLElement>('dialog, main'))?.focus({ preventScroll: true });
    };
  }, []);
  return (
    <article ref={ref} className={`card decision ${tone}`} tabIndex={-1}>
      <header className="row">
        {badges}
        <Party id={from} />
        {task && <TaskLink id={task} />}
        <Ago at={at} />
      </header>
      {children}
    </article>
  );
}
