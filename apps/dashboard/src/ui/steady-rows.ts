import { type RefObject, useEffect, useReducer, useRef } from 'react';

const CHECK_MS = 500;

/** How many of a list's rows are under the pointer or above it. Infinity if it is on a later item of a steady list. */
function countHeld(list: Element | null): number {
  const pointed = [...((list?.closest('.steady-list') ?? list)?.querySelectorAll(':hover') ?? [])].at(-1);
  if (!list || !pointed) return 0;
  if (list.contains(pointed)) return [...list.children].findIndex((row) => row.contains(pointed)) + 1;
  return list.compareDocumentPosition(pointed) & Node.DOCUMENT_POSITION_FOLLOWING ? Infinity : 0;
}

/**
 * The rows to show in a list whose order has a meaning, so that new rows cannot go to its end. No row comes or goes
 * above the pointer. `refresh` brings such a row up to date, and must not change its height.
 */
export function useSteadyRows<Row extends { id: string }>(
  list: RefObject<Element | null>,
  rows: Row[],
  refresh: (shown: Row, latest: Row) => Row,
): Row[] {
  const shown = useRef<Row[]>([]);
  const [, renderAgain] = useReducer((count: number) => count + 1, 0);
  const count = countHeld(list.current);
  const latest = new Map(rows.map((row) => [row.id, row]));
  const held = shown.current.slice(0, count).map((row) => refresh(row, latest.get(row.id) ?? row));
  const heldIds = new Set(held.map(({ id }) => id));
  const below = count > held.length ? [] : rows.slice(rows.findLastIndex(({ id }) => heldIds.has(id)) + 1);
  const steady = [...held, ...below];

  const isHolding = count > 0;
  useEffect(() => void (shown.current = steady));
  useEffect(() => {
    if (!isHolding) return;
    const timer = setInterval(renderAgain, CHECK_MS);
    return () => clearInterval(timer);
  }, [isHolding]);
  return steady;
}
