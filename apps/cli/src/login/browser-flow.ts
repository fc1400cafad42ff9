import { spawn } from 'node:child_process';
import { hash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { RemitError } from '#protocol/errors';
import type { SignOnGrant } from '#protocol/sign-on';
import { UsageError } from '../failure';
import { line } from '../terminal';

const CALLBACK_PATH = '/sign-on';
const TIMEOUT_MINUTES = 10;

function openBrowser(url: string): void {
  const program = process.env.BROWSER || (process.platform === 'darwin' ? 'open' : 'xdg-open');
  // The address has been printed too, for a machine with no browser.
  spawn(program, [url], { stdio: 'ignore', detached: true })
    .on('error', () => undefined)
    .unref();
}

/** The query with which the provider sends the browser back. Any other request is ignored. */
function callback(server: Server, state: string): Promise<URLSearchParams> {
  return new Promise((resolve, reject) => {
    const timedOut = new RemitError('UNAUTHENTICATED', `Nobody signed in within ${TIMEOUT_MINUTES} minutes.`);
    setTimeout(() => reject(timedOut), TIMEOUT_MINUTES * 60_000).unref();
    server.on('request', ({ url = '' }, response) => {
      const query = new URLSearchParams(url.slice(url.indexOf('?')));
      response.setHeader('content-type', 'text/plain').setHeader('connection', 'close');
      if (query.get('state') !== state)
        response.writeHead(404).end('This is not the sign-in that remit is waiting for.');
      else response.end('You can close this tab and go back to the terminal.', () => resolve(query));
    });
  });
}

/** The authorization code flow with PKCE, for a program on the person's own machine (RFC 8252). */
export async function signInWithBrowser(
  authorizationUrl: string,
  { port = 0, browser }: { port?: number; browser: boolean },
): Promise<SignOnGrant> {
  const url = new URL(authorizationUrl);
  if (!/^https?:$/.test(url.protocol))
    throw new UsageError('The bus gave a sign-on address that is not a web page.');
  const server = createServer();
  await once(server.listen(port, '127.0.0.1'), 'listening');
  try {
    const redirect_uri = `http://127.0.0.1:${(server.address() as AddressInfo).port}${CALLBACK_PATH}`;
    const [state, code_verifier] = [
      randomBytes(16).toString('base64url'),
      randomBytes(32).toString('base64url'),
    ];
    const code_challenge = hash('sha256', code_verifier, 'base64url');
    for (const [name, value] of Object.entries({ redirect_uri, state, code_challenge }))
      url.searchParams.set(name, value);
    process.stderr.write(`Sign in at:\n${line(url.href)}\n`);
    if (browser) openBrowser(url.href);
    const query = await callback(server, state);
    const code = query.get('code');
    if (code) return { code, code_verifier, redirect_uri };
    const why = query.get('error_description') ?? query.get('error');
    throw new RemitError('UNAUTHENTICATED', `The sign-on provider refused: ${why}`);
  } finally {
    server.close();
    server.closeAllConnections();
  }
}
