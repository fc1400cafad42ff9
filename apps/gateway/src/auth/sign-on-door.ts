import { Inject, Injectable } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { FastifyInstance, FastifyRequest } from 'fastify';
import { z } from 'zod';
import { check, decodeText, readObject, RemitError } from '#protocol';
import { SIGN_ON_PATH, type SignOnGrant, type SignOnOffer, type SignOnTokens } from '#protocol/sign-on';
import { ServiceLogger, Settings } from '#service';
import { Api } from '../api/api';
import { Door } from '../http/door';
import { answer } from '../http/replies';
import { OidcClient } from './oidc-client';

const REQUEST_BYTES = 16 * 1024;
/** The share of a token's life after which its holder gets the next. */
const RENEW_AT = 0.75;

const codeGrant = z.strictObject({
  code: z.string().min(1),
  code_verifier: z.string().min(43).max(128),
  redirect_uri: z.url(),
});
const refreshGrant = z.strictObject({ refresh_token: z.string().min(1) });

function grantIn({ body }: FastifyRequest): SignOnGrant {
  const fields = body ? readObject(decodeText(body as Buffer, 'INVALID_REQUEST'), 'INVALID_REQUEST') : {};
  return check('refresh_token' in fields ? refreshGrant : codeGrant, fields, 'INVALID_REQUEST');
}

/**
 * Single sign-on for the dashboard and `remit login`. They send the person to the provider, and the gateway
 * exchanges the code, so that a page talks to no other origin and a client secret stays here. It keeps no state.
 */
@Injectable()
export class SignOnDoor extends Door {
  private readonly client?: OidcClient;

  constructor(
    @Inject(HttpAdapterHost) adapter: HttpAdapterHost,
    @Inject(ServiceLogger) logger: ServiceLogger,
    @Inject(Settings) { jwtIssuers = [], oidcClientSecret }: Settings,
    @Inject(Api) api: Api,
  ) {
    super('sign-on', adapter, logger, api);
    const provider = jwtIssuers.find(({ client_id }) => client_id);
    this.client = provider && new OidcClient(provider, oidcClientSecret, logger);
  }

  protected route(scope: FastifyInstance): void {
    scope.addContentTypeParser('*', { parseAs: 'buffer' }, (_request, body, done) => done(null, body));
    scope.get(SIGN_ON_PATH, async (_request, reply) => {
      const result: SignOnOffer = { authorization_url: (await this.client?.authorizationUrl()) ?? null };
      return answer(reply, { result });
    });
    scope.post(SIGN_ON_PATH, { bodyLimit: REQUEST_BYTES }, async (request, reply) =>
      answer(reply, { result: await this.signOn(request) }),
    );
  }

  private async signOn(request: FastifyRequest): Promise<SignOnTokens> {
    if (!this.client)
      throw new RemitError(
        'NOT_FOUND',
        'This bus has no single sign-on: no entry of REMIT_JWT_ISSUERS has a client_id.',
      );
    const origin = this.callOrigin(request);
    const tokens = await this.client.exchange(grantIn(request)).catch(async (error: unknown) => {
      throw RemitError.from(await this.api.refuse(origin, 'login', error));
    });
    const { agent, jwtExpiresAt = 0 } = await this.api.login(origin, tokens.token);
    return { id: agent, ...tokens, renew_in_ms: Math.round((jwtExpiresAt - Date.now()) * RENEW_AT) };
  }
}
