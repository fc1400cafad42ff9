import { useState } from 'react';
import { onSessionChange } from '../bus/session';

/** What was typed and not yet sent. It is kept until it is sent, the person signs out or the browser tab closes. */

const PREFIX = 'remit.draft ';

onSessionChange(() => {
  for (const key of Object.keys(sessionStorage)) if (key.startsWith(PREFIX)) sessionStorage.removeItem(key);
});

export const readDraft = (name: string): string => sessionStorage.getItem(PREFIX + name) ?? '';

export function saveDraft(name: string, text: string): void {
  if (text) sessionStorage.setItem(PREFIX + name, text);
  else sessionStorage.removeItem(PREFIX + name);
}

/** A component with another `name` needs another `key`. */
export function useDraft(name: string): [string, (text: string) => void] {
  const [text, setText] = useState(() => readDraft(name));
  return [
    text,
    (next) => {
      setText(next);
      saveDraft(name, next);
    },
  ];
}
