import { Check } from 'lucide-react';
import type { ReactNode } from 'react';
import { ExternalStore, useStore } from '../external-store';
import { Text } from './text';

const SHOWN_MS = 4000;

const toast = new ExternalStore<string | undefined>(undefined);
let timer: number | undefined;

export function announce(text: string): void {
  toast.set(text);
  clearTimeout(timer);
  timer = window.setTimeout(() => toast.set(undefined), SHOWN_MS);
}

export function Toasts(): ReactNode {
  const text = useStore(toast);
  return (
    <div role="status" className="toasts">
      {text && (
        <p className="toast">
          <Check aria-hidden /> <Text>{text}</Text>
        </p>
      )}
    </div>
  );
}
