import { dirname, join } from 'node:path';
import { Inject, Injectable, type OnModuleInit } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { FastifyInstance } from 'fastify';

const SCREENS = ['/', '/delegations', '/flows', '/agents', '/audit', '/sign-on'];

const HEADERS = {
  'content-security-policy': [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
  ].join('; '),
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'permissions-policy': 'camera=(), microphone=(), geolocation=()',
  'referrer-policy': 'no-referrer',
  'x-content-type-options': 'nosniff',
  'x-frame-options': 'DENY',
};

/** Serves the built page. It holds no data, so it needs no token. */
@Injectable()
export class Site implements OnModuleInit {
  constructor(@Inject(HttpAdapterHost) private readonly adapter: HttpAdapterHost) {}

  async onModuleInit(): Promise<void> {
    const root = join(dirname(require.resolve('remit-bus/package.json')), 'dist/apps/dashboard');
    await this.adapter.httpAdapter.getInstance<FastifyInstance>().register(async (scope) => {
      scope.addHook('onRequest', (_request, reply, done) => {
        reply.headers(HEADERS);
        done();
      });
      await scope.register(import('@fastify/static'), { root, prefix: '/assets/', preCompressed: true });
      for (const path of SCREENS) scope.get(path, (_request, reply) => reply.sendFile('index.html'));
    });
  }
}
