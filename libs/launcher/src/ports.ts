import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { LaunchError } from './errors';

export const LOOPBACK = '127.0.0.1';

/** Below the range that outgoing connections draw from, so that a restarted server finds its port still free. */
const NON_EPHEMERAL_PORTS = [15_000, 32_000] as const;
const MAX_TRIES = 100;
const handedOut = new Set<number>();

/** A port that is kept from other processes until its server is about to listen. */
export interface Reservation {
  port: number;
  release(): void;
}

export async function reservePort(port: number): Promise<Reservation | undefined> {
  const server = createServer((socket) => socket.destroy()).unref();
  try {
    await once(server.listen(port, LOOPBACK), 'listening');
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'EADDRINUSE') return undefined;
    throw new LaunchError(`Cannot listen on port ${port}: ${(error as Error).message}`);
  }
  handedOut.add(port);
  return { port, release: () => void server.close() };
}

/** The first free port from `first` upwards. */
export async function reservePortFrom(first: number): Promise<Reservation> {
  for (let port = first; port < first + MAX_TRIES; port++) {
    const reservation = handedOut.has(port) ? undefined : await reservePort(port);
    if (reservation) return reservation;
  }
  throw new LaunchError(`Ports ${first} to ${first + MAX_TRIES - 1} are all taken.`);
}

/**
 * Other buses on this machine also keep off it while its server starts or restarts: for that, this process
 * holds the same number in UDP for as long as it lives.
 */
export async function reserveAnyPort(): Promise<Reservation> {
  for (let tries = 0; tries < MAX_TRIES; tries++) {
    const port = randomInt(...NON_EPHEMERAL_PORTS);
    const claim = createSocket('udp4').unref();
    const claimed = await once(claim.bind(port, LOOPBACK), 'listening').catch(() => undefined);
    const reservation = claimed && (await reservePort(port));
    if (reservation) return reservation;
    claim.close();
  }
  throw new LaunchError(`${MAX_TRIES} ports between ${NON_EPHEMERAL_PORTS.join(' and ')} were all taken.`);
}

export async function freePort(): Promise<number> {
  const reservation = await reserveAnyPort();
  reservation.release();
  return reservation.port;
}
