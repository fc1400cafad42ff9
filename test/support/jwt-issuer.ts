import { generateKeyPairSync, randomUUID, sign } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';

const encode = (part: object) => Buffer.from(JSON.stringify(part)).toString('base64url');

export const newSigningKey = () => ({
  kid: randomUUID(),
  ...generateKeyPairSync('rsa', { modulusLength: 2048 }),
});

/** Signs JWTs as a cluster signs service-account tokens, and serves its keys by OIDC discovery. */
export class JwtIssuer {
  url = '';
  keys = [newSigningKey()];
  isDown = false;

  private readonly server = createServer(({ url }, response) => {
    const keys = this.keys.map(({ kid, publicKey }) => ({ kid, ...publicKey.export({ format: 'jwk' }) }));
    response.statusCode = this.isDown ? 503 : 200;
    response.end(
      JSON.stringify(url === '/keys' ? { keys } : { issuer: this.url, jwks_uri: `${this.url}/keys` }),
    );
  });

  async start() {
    await once(this.server.listen(0, '127.0.0.1'), 'listening');
    this.url = `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
    return this;
  }

  stop() {
    this.server.close();
  }

  token(sub: string, claims: object = {}, { kid, privateKey } = this.keys.at(-1)!) {
    const standard = { iss: this.url, aud: ['remit'], sub, exp: inSeconds(3600), jti: randomUUID() };
    const text = `${encode({ alg: 'RS256', kid })}.${encode({ ...standard, ...claims })}`;
    return `${text}.${sign('sha256', Buffer.from(text), privateKey).toString('base64url')}`;
  }
}

export const inSeconds = (seconds: number) => Math.ceil(Date.now() / 1000) + seconds;
