import { navigate, useSearch } from 'wouter/use-browser-location';

/** Filters, pages, tabs and panels live in the address, so that any view can be shared and Back undoes one step. */

export type Address = Record<string, string | undefined>;

/** Each of these opens a panel over any screen, one at a time. */
const PANELS = [
  'task',
  'agent',
  'message',
  'contract',
  'escalation',
  'approval',
  'record',
  'artifact',
] as const;
export type Panel = (typeof PANELS)[number];

const PANEL_PARAMS: readonly string[] = [...PANELS, 'tab', 'tab_page'];
/** The screen's pagers, whose cursors hold for one set of filters only. */
const PAGE_PARAMS = ['page', 'closed_page'] as const;
export type PageParam = (typeof PAGE_PARAMS)[number] | 'tab_page';
const NOT_FILTERS: readonly string[] = [...PANEL_PARAMS, ...PAGE_PARAMS, 'form', 'compare'];

export const NO_PANEL: Address = Object.fromEntries(PANEL_PARAMS.map((name) => [name, undefined]));

export function addressWith(changes: Address): string {
  const search = new URLSearchParams(location.search);
  if (Object.keys(changes).some((name) => !NOT_FILTERS.includes(name)))
    for (const name of PAGE_PARAMS) search.delete(name);
  for (const [name, value] of Object.entries(changes)) {
    if (value === undefined) search.delete(name);
    else search.set(name, value);
  }
  return search.size > 0 ? `${location.pathname}?${search}` : location.pathname;
}

/** A run of `typed` changes to one field is one step in the history. */
export function changeAddress(changes: Address, { typed = false } = {}): void {
  const next = addressWith(changes);
  if (next === location.pathname + location.search) return;
  const typing = typed ? Object.keys(changes).join() : undefined;
  const replace = typed && (history.state as { typing?: string } | null)?.typing === typing;
  navigate(next, { replace, state: { typing } });
}

export const useAddress = (): Address => Object.fromEntries(new URLSearchParams(useSearch()));

/** One of `options`, as the address has it. The first is the default. */
export function useOption<Option extends string>(
  name: string,
  options: Partial<Record<Option, unknown>>,
): [Option, (option: Option) => void] {
  const names = Object.keys(options) as Option[];
  const value = useAddress()[name];
  return [
    names.find((option) => option === value) ?? names[0]!,
    (option) => changeAddress({ [name]: option === names[0] ? undefined : option }),
  ];
}
