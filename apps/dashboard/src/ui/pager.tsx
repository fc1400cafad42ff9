import { ChevronLeft, ChevronRight } from 'lucide-react';
import type { ReactNode } from 'react';
import { changeAddress, type PageParam, useAddress } from './address';

export interface Pages {
  after: string | undefined;
  /** The cursor of each page up to this one, but for the first. */
  cursors: string[];
  turnTo: (cursors: string[]) => void;
}

/** One page at a time, so that what is kept live stays small. */
export function usePages(name: PageParam = 'page'): Pages {
  const cursors = useAddress()[name]?.split('\n') ?? [];
  return {
    after: cursors.at(-1),
    cursors,
    turnTo: (cursors) => changeAddress({ [name]: cursors.join('\n') || undefined }),
  };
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
