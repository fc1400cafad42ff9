import type { IncomingMessage } from 'node:http';
import { isIP } from 'node:net';
import { Inject, Injectable } from '@nestjs/common';
import proxyAddress from '@fastify/proxy-addr';
import { Settings } from '#service';

/** Finds a client's IP address. X-Forwarded-For counts only as far as REMIT_TRUSTED_PROXIES wrote it. */
@Injectable()
export class ClientAddresses {
  private readonly isProxy: (address: string, hop: number) => boolean;

  constructor(@Inject(Settings) { trustedProxies = [] }: Settings) {
    this.isProxy = proxyAddress.compile(trustedProxies);
  }

  of(request: IncomingMessage): string | undefined {
    // A proxy may pass on any text, and a record's header must hold none.
    const hops = proxyAddress.all(request, this.isProxy);
    return hops.findLast((hop) => isIP(hop) && !hop.includes('%'))?.replace(/^::ffff:(?=\d+\.)/, '');
  }
}
