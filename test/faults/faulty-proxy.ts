import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { LOOPBACK } from '#launcher';

export const portOf = (url: string): number => Number(new URL(url).port);

/** A TCP proxy on loopback that can be made to misbehave. */
export class FaultyProxy {
  port = 0;
  private readonly server = createServer({ noDelay: true }, (socket) => void this.join(socket));
  private readonly sockets = new Set<Socket>();
  private isCut = false;
  private delayMs = 0;
  private stalled?: { over: Promise<void>; end(): void };

  /** `targets` gives the ports to try for each connection, in order. */
  private constructor(private readonly targets: () => number[]) {}

  static async open(targets: () => number[]): Promise<FaultyProxy> {
    const link = new FaultyProxy(targets);
    await once(link.server.listen(0, LOOPBACK), 'listening');
    link.port = (link.server.address() as AddressInfo).port;
    return link;
  }

  get address(): string {
    return `${LOOPBACK}:${this.port}`;
  }

  /** Drops its connections with whatever they carry, and takes no new ones. */
  cut(): void {
    this.isCut = true;
    for (const socket of this.sockets) socket.destroy();
  }

  /** Passes nothing and closes nothing. What it holds arrives once it heals, though the sender has long given up. */
  stall(): void {
    let end!: () => void;
    const over = new Promise<void>((resolve) => (end = resolve));
    this.stalled ??= { over, end };
  }

  delay(ms: number): void {
    this.delayMs = ms;
  }

  heal(): void {
    this.isCut = false;
    this.delayMs = 0;
    this.stalled?.end();
    this.stalled = undefined;
  }

  close(): void {
    this.heal();
    this.cut();
    this.server.close();
  }

  private async join(client: Socket): Promise<void> {
    this.track(client);
    for (const port of this.isCut ? [] : this.targets()) {
      const server = this.track(connect({ host: LOOPBACK, port, noDelay: true }));
      if (!(await once(server, 'connect').catch(() => undefined))) continue;
      await Promise.all([this.carry(client, server), this.carry(server, client)]);
      return;
    }
    client.destroy();
  }

  private track(socket: Socket): Socket {
    this.sockets.add(socket);
    return socket.on('error', () => undefined).on('close', () => this.sockets.delete(socket));
  }

  private async carry(from: Socket, to: Socket): Promise<void> {
    try {
      for await (const chunk of from) {
        if (this.delayMs > 0) await sleep(this.delayMs);
        await this.stalled?.over;
        to.write(chunk as Buffer);
      }
    } catch {
      // A reset ends the connection as a close does.
    }
    await this.stalled?.over;
    to.destroySoon();
  }
}
