import { type ClusterInfo, nanos } from 'nats';

/** NATS elects no new leader until its followers have missed the old one for four seconds. */
const TRUSTED_MS = 3000;

/**
 * Whether a stream's state comes from a node that surely leads it. NATS also answers from a replica while
 * there is no leader, and from a leader that is cut off, for seconds after the others have gone on without it.
 */
export function hasQuorum(cluster: ClusterInfo | undefined, replicas: number): boolean {
  if (replicas <= 1) return true;
  // A peer that it has never heard from has `active` 0.
  const inTouch = (cluster?.replicas ?? []).filter(
    ({ active, current }) => (active > 0 || current) && active < nanos(TRUSTED_MS),
  );
  return Boolean(cluster?.leader) && 1 + inTouch.length > replicas / 2;
}
