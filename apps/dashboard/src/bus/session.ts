import { createContext, use } from 'react';
import type { AgentView } from '#protocol';
import { ExternalStore } from '../external-store';

export interface Session {
  token?: string;
  /** The token with which the session began. It stays the same when the token is renewed. */
  key?: string;
  /** From single sign-on: what gets the next token, and when. */
  renewal?: { refresh_token: string; at: number };
  /** Why the last token no longer works. */
  ended?: string;
}

/** What tabs tell each other. A new tab asks, and any other answers with its session. */
type TabMessage =
  | { type: 'ask' }
  | { type: 'session'; session: Session }
  | { type: 'signed-out'; key?: string; ended?: string };

const STORED_SESSION = 'remit.session';

/** Each tab has a copy that goes when it closes, so no token is left behind once the last one has. */
export const session = new ExternalStore<Session>(
  JSON.parse(sessionStorage.getItem(STORED_SESSION) ?? '{}') as Session,
);

const tabs = new BroadcastChannel(STORED_SESSION);
const tell = (message: TabMessage): void => tabs.postMessage(message);

function store(next: Session): void {
  if (next.token) sessionStorage.setItem(STORED_SESSION, JSON.stringify(next));
  else sessionStorage.removeItem(STORED_SESSION);
  session.set(next);
}

export function share(next: Session): void {
  store(next);
  tell({ type: 'session', session: next });
}

export function signIn(token: string): void {
  if (token === session.get().token) return;
  // Anything else could not travel in a header.
  if (!/^[!-~]+$/.test(token)) return signOut('That is not a token: it has spaces or unusual characters.');
  share({ token, key: token });
}

export function signOut(ended?: string): void {
  tell({ type: 'signed-out', key: session.get().key, ended });
  store({ ended });
}

/** A tab that is signed in as someone else keeps its own session. */
export function followOtherTabs(): void {
  tabs.onmessage = ({ data }: MessageEvent<TabMessage>) => {
    const own = session.get();
    if (data.type === 'ask') {
      if (own.token) tell({ type: 'session', session: own });
    } else if (data.type === 'signed-out') {
      if (own.token && data.key === own.key) store({ ended: data.ended });
    } else {
      const { key, renewal } = data.session;
      if (!own.token || (key === own.key && (renewal?.at ?? 0) > (own.renewal?.at ?? 0))) store(data.session);
    }
  };
  tell({ type: 'ask' });
}

/** Calls `listener` on a sign-in or a sign-out, and not when a token is only renewed. */
export function onSessionChange(listener: () => void): void {
  let { key } = session.get();
  session.subscribe(() => {
    if (key === session.get().key) return;
    ({ key } = session.get());
    listener();
  });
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

export const readsBodies = ({ role, reads_bodies }: AgentView): boolean => role !== 'auditor' || reads_bodies;
