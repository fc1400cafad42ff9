import { Unplug } from 'lucide-react';
import type { ReactNode } from 'react';
import { pollStatus } from '../bus/poller';
import { useStore } from '../external-store';
import { short, sum, timeOfDay } from '../ui/format';
import { Sparkline } from '../ui/parts';

const RATE_SECONDS = 5;

export function Heartbeat(): ReactNode {
  const { lost, rates } = useStore(pollStatus);
  return (
    <div className={lost ? 'heartbeat lost' : 'heartbeat'}>
      <p>
        <span className="dot" /> {lost ? 'Offline' : 'Live'}
        {rates && !lost && (
          <span className="rate">{short(sum(rates.slice(-RATE_SECONDS)) / RATE_SECONDS)} msg/s</span>
        )}
      </p>
      {rates && <Sparkline values={rates} label="Messages a second over the last minute" />}
    </div>
  );
}

export function LostBanner(): ReactNode {
  const { lost, heardAt } = useStore(pollStatus);
  return (
    lost && (
      <p role="alert" className="banner lost">
        <Unplug aria-hidden />
        <span className="one-line">
          <strong>Connection lost.</strong> {heardAt && `What you see is from ${timeOfDay(heardAt)}.`} Trying
          again…
        </span>
      </p>
    )
  );
}
