import { type ReactNode, useSyncExternalStore } from 'react';
import { ExternalStore } from '../external-store';
import { fullTime, roughly } from './format';

const JUST_NOW_MS = 5000;

const now = new ExternalStore(Date.now());
setInterval(() => now.set(Date.now()), 1000);

function relative(ms: number): string {
  if (Math.abs(ms) < JUST_NOW_MS) return 'just now';
  return ms > 0 ? `${roughly(ms)} ago` : `in ${roughly(-ms)}`;
}

/** "4 min ago" or "in 2 h". It renders again only when those words change. */
export function Ago({ at }: { at: string }): ReactNode {
  const text = useSyncExternalStore(now.subscribe, () => relative(now.get() - Date.parse(at)));
  return (
    <time dateTime={at} title={fullTime(at)}>
      {text}
    </time>
  );
}
