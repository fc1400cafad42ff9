import { Bot, Inbox, ListTree, LogOut, ScrollText, Waypoints } from 'lucide-react';
import { type ReactNode, useEffect } from 'react';
import { Link, useLocation } from 'wouter';
import { isOverseer, readsBodies, signOut, useMe } from '../bus/session';
import { AgentPanel } from '../screens/agents/agent-panel';
import { Agents } from '../screens/agents/agents';
import { SecretsDialog } from '../screens/agents/secrets-dialog';
import { Audit, RecordPanel } from '../screens/audit/audit';
import { Delegations } from '../screens/delegations/delegations';
import { TaskPanel } from '../screens/delegations/task-panel';
import { Flows } from '../screens/flows/flows';
import { MessagePanel } from '../screens/flows/message-panel';
import { useNeedsCount } from '../screens/needs/queues';
import { NeedsYou } from '../screens/needs/needs-you';
import { ApprovalPanel, EscalationPanel } from '../screens/needs/panels';
import { ArtifactPanel } from '../screens/work/artifact';
import { ContractPanel } from '../screens/work/contract-panel';
import { changeAddress, NO_PANEL, type Panel, useAddress } from '../ui/address';
import { Toasts } from '../ui/toasts';
import { ErrorBoundary } from './error-boundary';
import { Heartbeat, LostBanner } from './connection';
import { KeyDialog } from './key-dialog';
import { PauseBanner } from './pauses';
import { ThemeButton } from './theme';

const SCREENS = [
  { path: '/', name: 'Needs you', icon: Inbox, view: NeedsYou },
  { path: '/delegations', name: 'Delegations', icon: ListTree, view: Delegations },
  { path: '/flows', name: 'Flows', icon: Waypoints, view: Flows },
  { path: '/agents', name: 'Agents', icon: Bot, view: Agents },
  { path: '/audit', name: 'Audit', icon: ScrollText, view: Audit },
] as const;
const AGENT_SCREENS = SCREENS.filter(({ path }) => path !== '/audit');

/** The others show what people and agents wrote. */
const SCREENS_WITHOUT_BODIES = SCREENS.filter(({ path }) => path === '/agents' || path === '/audit');

export interface PanelProps {
  id: string;
  onClose: () => void;
}

const PANELS: Record<Panel, (props: PanelProps) => ReactNode> = {
  task: TaskPanel,
  agent: AgentPanel,
  message: MessagePanel,
  contract: ContractPanel,
  escalation: EscalationPanel,
  approval: ApprovalPanel,
  record: RecordPanel,
  artifact: ArtifactPanel,
};

/** A digit goes to that screen, and `/` to the screen's filter. */
function useShortcuts(screens: readonly { path: string }[]): void {
  const [, navigate] = useLocation();
  useEffect(() => {
    const listener = (event: KeyboardEvent): void => {
      const typing = (event.target as Element).closest('input:not([type=radio]), textarea, select, dialog');
      if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
      const screen = screens[Number(event.key) - 1];
      const filter = event.key === '/' && document.querySelector<HTMLElement>('main input[type=search]');
      if (screen) navigate(screen.path);
      if (filter) filter.focus();
      if (screen || filter) event.preventDefault();
    };
    addEventListener('keydown', listener);
    return () => removeEventListener('keydown', listener);
  }, [screens, navigate]);
}

function Navigation({
  screens,
  current,
}: {
  screens: readonly (typeof SCREENS)[number][];
  current: string;
}): ReactNode {
  const count = useNeedsCount();
  useEffect(() => {
    document.title = `${count ? `(${count}) ` : ''}${current} · Remit`;
    return () => void (document.title = 'Remit');
  }, [count, current]);
  return (
    <nav aria-label="Screens">
      {screens.map(({ path, name, icon: Icon }, i) => (
        <Link
          key={path}
          href={path}
          aria-current={name === current ? 'page' : undefined}
          aria-keyshortcuts={`${i + 1}`}
        >
          <Icon aria-hidden />
          <span>{name}</span>
          {path === '/' && count ? <span className="count">{count}</span> : <kbd aria-hidden>{i + 1}</kbd>}
        </Link>
      ))}
    </nav>
  );
}

function Panels(): ReactNode {
  const address = useAddress();
  return Object.entries(PANELS).map(([name, View]) => {
    const id = address[name];
    return (
      id && (
        <ErrorBoundary key={`${name} ${id}`}>
          <View id={id} onClose={() => changeAddress(NO_PANEL)} />
        </ErrorBoundary>
      )
    );
  });
}

export function Shell(): ReactNode {
  const me = useMe();
  const [path] = useLocation();
  const screens = !readsBodies(me) ? SCREENS_WITHOUT_BODIES : isOverseer(me) ? SCREENS : AGENT_SCREENS;
  const screen = screens.find((each) => each.path === path) ?? screens[0];
  useShortcuts(screens);
  useEffect(() => void scrollTo(0, 0), [screen]);
  return (
    <div className="shell">
      <header className="sidebar">
        <a href="#main" className="skip">
          Skip to the content
        </a>
        <p className="brand">
          <img src="/assets/icon.svg" alt="" width={26} height={26} /> Remit
        </p>
        <Navigation screens={screens} current={screen.name} />
        <Heartbeat />
        <div className="account">
          <p>
            <strong>{me.id}</strong>
            <small>{me.team ? `${me.role} in ${me.team}` : me.role}</small>
          </p>
          <ThemeButton />
          <button className="icon" aria-label="Sign out" title="Sign out" onClick={() => signOut()}>
            <LogOut aria-hidden />
          </button>
        </div>
      </header>
      <main id="main" tabIndex={-1}>
        <LostBanner />
        <PauseBanner />
        <ErrorBoundary key={screen.path}>
          <screen.view />
        </ErrorBoundary>
      </main>
      <Panels />
      <KeyDialog />
      <SecretsDialog />
      <Toasts />
    </div>
  );
}
