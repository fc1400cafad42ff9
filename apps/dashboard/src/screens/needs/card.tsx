import { CircleCheck } from 'lucide-react';
import { type ReactNode, useLayoutEffect, useRef } from 'react';
import { Party, TaskLink } from '../../ui/links';
import type { Tone } from '../../ui/parts';
import { Folding, Text } from '../../ui/text';
import { Ago } from '../../ui/time';

interface CardProps {
  tone: Tone;
  badges: ReactNode;
  from: string;
  task: string | null;
  at: string;
  /** Who decided what, once it is decided. */
  outcome?: string | false;
  /** What decides it. The outcome takes its place and its height, so that no other card moves. */
  controls?: ReactNode;
  children: ReactNode;
}

/** One thing to decide, with all its text shown. Once it is decided the focus is on the card, never on a button. */
export function Card({ tone, badges, from, task, at, outcome, controls, children }: CardProps): ReactNode {
  return (
    <article className={`card decision ${tone} ${outcome ? 'decided' : ''}`} tabIndex={-1}>
      <header className="row">
        {badges}
        <Party id={from} />
        {task && <TaskLink id={task} />}
        <Ago at={at} />
      </header>
      <Folding value={false}>{children}</Folding>
      <footer role="group" aria-label="Decision" aria-live="polite">
        {outcome ? (
          <p className="outcome" title={outcome}>
            <CircleCheck aria-hidden /> <Text>{outcome}</Text>
          </p>
        ) : (
          <Controls>{controls}</Controls>
        )}
      </footer>
    </article>
  );
}

function Controls({ children }: { children: ReactNode }): ReactNode {
  const ref = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const controls = ref.current!;
    const footer = controls.parentElement!;
    footer.style.height = '';
    return () => {
      footer.style.height = `${footer.getBoundingClientRect().height}px`;
      if (controls.contains(document.activeElement)) footer.parentElement!.focus({ preventScroll: true });
    };
  }, []);
  return (
    <div ref={ref} className="controls">
      {children}
    </div>
  );
}

/** The outcome of a card that has left its list, until the reason has been read. */
export const NO_LONGER_WAITING = 'This no longer waits here.';
