import { hasQuorum } from './quorum';

const peer = (silentMs: number, current = true): any => ({ active: silentMs * 1e6, current });

it.each([
  ['a lone server', undefined, 1, true],
  [
    'a leader that one of two followers has just answered',
    { leader: 'a', replicas: [peer(900), peer(60_000, false)] },
    3,
    true,
  ],
  ['a leader that is cut off', { leader: 'a', replicas: [peer(3100), peer(3200)] }, 3, false],
  ['a replica while there is no leader', { replicas: [peer(10), peer(10)] }, 3, false],
  [
    'a leader that has heard from no one yet',
    { leader: 'a', replicas: [peer(0, false), peer(0, false)] },
    3,
    false,
  ],
  [
    'a leader with one follower of four',
    { leader: 'a', replicas: [10, 5000, 5000, 5000].map((ms) => peer(ms)) },
    5,
    false,
  ],
  ['an answer that names no cluster', undefined, 3, false],
])('judges %s', (_name, cluster, replicas, trusted) => expect(hasQuorum(cluster, replicas)).toBe(trusted));
