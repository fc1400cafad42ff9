import { Presence } from './presence';

const poll = (serial: number, poller = 'p', since = 1) => ({
  ...{ max: 1, wait: 1, instance: 'one', poller },
  socket: { since, serial, window: 1, current: true },
});

it.each([
  ['twice', 2],
  ['after a later one', 1],
])("refuses a socket's poll that comes %s", (_, serial) => {
  const presence = new Presence();
  presence.arrive('bob', poll(2));
  expect(() => presence.arrive('bob', poll(serial))).toThrow('has polled again');
  expect(presence.arrive('bob', poll(3)).polls).toBe(2);
});

it('counts anew for a newer socket, and then refuses the older', () => {
  const presence = new Presence();
  presence.arrive('bob', poll(9));
  presence.arrive('bob', poll(1, 'newer', 2));
  expect(() => presence.arrive('bob', poll(10))).toThrow('A newer socket');
});
