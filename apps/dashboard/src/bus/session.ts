import { createContext, use } from 'react';
import type { AgentView } from '#protocol';
import { ExternalStore } from '../external-store';

export interface Session {
  token?: string;
  /** Why the last session ended, to show on the sign-in page. */
  ended?: string;
}

const STORED_TOKEN = 'remit.token';

export const session = new ExternalStore<Session>({
  token: sessionStorage.getItem(STORED_TOKEN) ?? undefined,
});

export function signIn(token: string): void {
  if (token === session.get().token) return;
  // Anything else could not travel in a header.
  if (!/^[!-~]+$/.test(token)) return signOut('That is not a token: it has spaces or unusual characters.');
  sessionStorage.setItem(STORED_TOKEN, token);
  session.set({ token });
}

export function signOut(ended?: string): void {
  sessionStorage.removeItem(STORED_TOKEN);
  session.set({ ended });
}

/** Takes the token out of `/#token=…`, so that it is not bookmarked or shared with the address. */
export function signInFromLink(): void {
  const token = new URLSearchParams(location.hash.slice(1).replaceAll('+', '%2B')).get('token');
  if (token === null) return;
  history.replaceState(null, '', location.pathname + location.search);
  signIn(token);
}

export const Identity = createContext<AgentView | undefined>(undefined);

export const useMe = (): AgentView => use(Identity)!;

export const isOverseer = ({ role }: AgentView): boolean => role !== 'agent';
