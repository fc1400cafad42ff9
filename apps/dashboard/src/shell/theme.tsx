import { Moon, Sun, SunMoon } from 'lucide-react';
import type { ReactNode } from 'react';
import { ExternalStore, useStore } from '../external-store';

const STORED_THEME = 'remit.theme';
const THEMES = {
  system: { icon: SunMoon, next: 'light' },
  light: { icon: Sun, next: 'dark' },
  dark: { icon: Moon, next: 'system' },
} as const;
type Theme = keyof typeof THEMES;

const stored = localStorage.getItem(STORED_THEME);
const theme = new ExternalStore<Theme>(stored === 'light' || stored === 'dark' ? stored : 'system');
document.documentElement.dataset.theme = theme.get();

/** Rises whenever the colours change, for what is painted on a canvas. */
export const palette = new ExternalStore(0);
const repaint = (): void => palette.set(palette.get() + 1);
matchMedia('(prefers-color-scheme: dark)').addEventListener('change', repaint);

function choose(next: Theme): void {
  localStorage.setItem(STORED_THEME, next);
  document.documentElement.dataset.theme = next;
  theme.set(next);
  repaint();
}

export function ThemeButton(): ReactNode {
  const current = useStore(theme);
  const { icon: Icon, next } = THEMES[current];
  const label = `Theme: ${current}. Switch to ${next}`;
  return (
    <button className="icon" aria-label={label} title={label} onClick={() => choose(next)}>
      <Icon aria-hidden />
    </button>
  );
}
