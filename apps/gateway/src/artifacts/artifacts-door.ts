import type { IncomingMessage } from 'node:http';
import { Readable } from 'node:stream';
import { Inject, Injectable } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { artifactTransfers, RemitError } from '#protocol';
import { ServiceLogger } from '#service';
import { Api } from '../api/api';
import { Door, STALL_MS } from '../http/door';
import { answer } from '../http/replies';
import { Artifacts } from './artifacts';

const { uploadArtifact, downloadArtifact } = artifactTransfers;

/** A refusal must not destroy the request stream, or the client would get a reset instead of the reason. */
async function* bodyOf(request: IncomingMessage): AsyncGenerator<Buffer> {
  try {
    yield* request.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>;
  } catch {
    throw new RemitError('INVALID_REQUEST', 'The upload broke off. Nothing was stored; send it again.');
  }
}

/** RFC 8187, so that no name can break out of the header. */
const encodeName = (name: string): string =>
  encodeURIComponent(name.replace(/[/\\]/g, '_')).replace(
    /['()*]/g,
    (char) => `%${char.charCodeAt(0).toString(16)}`,
  );

@Injectable()
export class ArtifactsDoor extends Door {
  constructor(
    @Inject(HttpAdapterHost) adapter: HttpAdapterHost,
    @Inject(ServiceLogger) logger: ServiceLogger,
    @Inject(Api) api: Api,
    @Inject(Artifacts) private readonly artifacts: Artifacts,
  ) {
    super('http', adapter, logger, api);
  }

  protected route(scope: FastifyInstance): void {
    scope.addContentTypeParser('*', (_request, _body, done) => done(null));
    scope.addHook('onRequest', this.login);
    scope.post(uploadArtifact.path, (request, reply) => this.upload(request, reply));
    scope.get(downloadArtifact.path, (request, reply) => this.download(request, reply));
  }

  /** An upload streams through. */
  protected override bufferedBytes(): number {
    return 0;
  }

  private async upload(request: FastifyRequest, reply: FastifyReply): Promise<FastifyReply> {
    const { 'content-length': length, 'content-type': type = 'application/octet-stream' } = request.headers;
    request.raw.setTimeout(STALL_MS);
    try {
      const result = await this.artifacts.store(this.sessionOf(request), {
        fields: { media_type: type, ...(request.query as object) },
        bytes: length === undefined ? undefined : Number(length),
        content: bodyOf(request.raw),
      });
      return answer(reply.header('location', result.url), { result }, uploadArtifact.status);
    } finally {
      request.raw.resume();
    }
  }

  private async download(request: FastifyRequest, reply: FastifyReply): Promise<FastifyReply> {
    const { sha256 } = request.params as { sha256: string };
    const {
      content,
      bytes,
      media_type,
      name = sha256,
    } = await this.artifacts.open(this.sessionOf(request), sha256);
    reply.raw.setTimeout(STALL_MS);
    return reply
      .headers({
        'content-type': media_type,
        'content-length': bytes,
        // The dashboard shares this origin, so what an agent wrote must never run in it.
        'content-disposition': `attachment; filename*=UTF-8''${encodeName(name)}`,
        'content-security-policy': "default-src 'none'; sandbox",
        'x-content-type-options': 'nosniff',
        'cache-control': 'no-store',
      })
      .send(Readable.from(content, { objectMode: false }));
  }
}
