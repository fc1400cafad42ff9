import { Fragment, type ReactNode, useEffect, useRef, useState } from 'react';

/** How long an item that has left the list is still shown, at the least. */
const LINGER_MS = 10_000;
const CHECK_MS = 500;
/** A pointer that rests on a busy list must not make the page grow without end. */
const MAX_SHOWN = 200;

export interface SteadyItem {
  key: string;
  /** `gone`: it has left the list, and should now say why. */
  render: (gone: boolean) => ReactNode;
}

interface Slot {
  item: SteadyItem;
  goneAt?: number;
}

const keysOf = (slots: Slot[]): string => JSON.stringify(slots.map(({ item }) => item.key));

/** The same slots in the same order, and after them the new items. */
function extend(slots: Slot[], items: SteadyItem[], now: number): Slot[] {
  const unplaced = new Map(items.map((item) => [item.key, item]));
  const kept = slots.map((slot): Slot => {
    const item = unplaced.get(slot.item.key);
    unplaced.delete(slot.item.key);
    return item ? { item } : { item: slot.item, goneAt: slot.goneAt ?? now };
  });
  return [...kept, ...Array.from(unplaced.values(), (item) => ({ item }))].slice(
    0,
    Math.max(MAX_SHOWN, items.length),
  );
}

/** The items in their own order. Those that left after `since` keep their places. */
function arrange(slots: Slot[], items: SteadyItem[], since: number): Slot[] {
  const arranged: Slot[] = items.map((item) => ({ item }));
  for (const [i, slot] of slots.entries()) if ((slot.goneAt ?? 0) > since) arranged.splice(i, 0, slot);
  return arranged;
}

export interface Steady {
  list: ReactNode;
  /** Set while the list differs from its items. It drops what is gone and sorts the rest. */
  tidy?: () => void;
}

/**
 * A live list in which nothing moves under the pointer or a focused field. While either is in it, items keep their
 * places and new ones go to the end. `view` names what is listed: with another, the list starts over.
 */
export function useSteadyList(items: SteadyItem[], view = ''): Steady {
  const ref = useRef<HTMLDivElement>(null);
  const shown = useRef({ view, slots: [] as Slot[] });
  const [, setRenders] = useState(0);
  const renderAgain = (): void => setRenders((count) => count + 1);

  const now = Date.now();
  const element = ref.current;
  const held = element?.matches(':hover') || element?.querySelector(':is(input, textarea, select):focus');
  const extended = extend(shown.current.view === view ? shown.current.slots : [], items, now);
  const slots = held ? extended : arrange(extended, items, now - LINGER_MS);
  const untidy = keysOf(slots) !== JSON.stringify(items.map(({ key }) => key));

  useEffect(() => void (shown.current = { view, slots }));
  useEffect(() => {
    if (!untidy) return;
    const timer = setInterval(renderAgain, CHECK_MS);
    return () => clearInterval(timer);
  }, [untidy]);

  return {
    list: (
      <div ref={ref} className="steady-list">
        {slots.map(({ item, goneAt }) => (
          <Fragment key={`${view} ${item.key}`}>{item.render(goneAt !== undefined)}</Fragment>
        ))}
      </div>
    ),
    tidy: untidy
      ? () => {
          shown.current = { view, slots: [] };
          renderAgain();
        }
      : undefined,
  };
}
