// A real OpenID Connect provider on loopback, whose login page takes any name. It sends its parent its address.
import { once } from 'node:events';
import { createServer } from 'node:http';
import Provider from 'oidc-provider';

const server = createServer();
await once(server.listen(0, '127.0.0.1'), 'listening');
const issuer = `http://127.0.0.1:${server.address().port}`;

const provider = new Provider(issuer, {
  clients: [
    {
      client_id: 'remit-people',
      client_secret: process.env.CLIENT_SECRET,
      // A native client's loopback address may have any port.
      application_type: 'native',
      redirect_uris: ['http://127.0.0.1/sign-on'],
      grant_types: ['authorization_code', 'refresh_token'],
    },
  ],
  pkce: { required: () => true },
  rotateRefreshToken: true,
  ttl: { IdToken: Number(process.env.ID_TOKEN_SECONDS) },
  // The package's own pages load fonts from the internet.
  features: { devInteractions: { enabled: false } },
  renderError: (context, error) => void (context.body = error),
});
const serveOidc = provider.callback();

async function serveLogin(request, response) {
  const accountId = new URL(request.url, issuer).searchParams.get('name');
  if (!accountId) {
    response.setHeader('content-type', 'text/html');
    return response.end('<form><input name="name" aria-label="Name"><button>Continue</button></form>');
  }
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  await provider.interactionFinished(request, response, {
    login: { accountId },
    consent: { grantId: await grant.save() },
  });
}

server.on('request', (request, response) =>
  (request.url.startsWith('/interaction/') ? serveLogin : serveOidc)(request, response),
);
process.on('disconnect', () => process.exit());
process.send(issuer);
