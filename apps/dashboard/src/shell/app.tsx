import { type ReactNode, useEffect } from 'react';
import { useLive } from '../bus/live';
import { poll } from '../bus/poller';
import { Identity, session } from '../bus/session';
import { useStore } from '../external-store';

import { Shell } from './shell';
import { SignInLayout, SignIn } from './sign-in';

export function App(): ReactNode {
  const { key, ended } = useStore(session);
  return key ? <SignedIn key={key} /> : <SignIn ended={ended} />;
}

function SignedIn(): ReactNode {
  const { data, errorUpdateCount } = useLive('whoami', {}, { topics: ['agents'], minIntervalMs: 3000 });
  useEffect(() => {
    const leaving = new AbortController();
    void poll(leaving.signal);
    return () => leaving.abort();
  }, []);
  if (data)
    return (
      <Identity value={data.agent}>
        <Shell />
      </Identity>
    );
  return (
    errorUpdateCount > 0 && (
      <SignInLayout title="Waiting for the bus">
        <p className="muted">It cannot be reached, or is still starting. This page keeps trying.</p>
      </SignInLayout>
    )
  );
}
