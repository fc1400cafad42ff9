import { existsSync, mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { Command } from 'commander';
import { readCredentialsFile } from '#sdk/credentials';
import { saveCredentials } from '../credentials-file';
import { UsageError } from '../failure';
import { signInWithBrowser } from '../login/browser-flow';
import { defaultLoginFile } from '../login/login-file';
import { exchange, fetchOffer, type LoginFile } from '../login/sign-on-client';
import { integer } from '../options';
import { action, examples, type Session } from '../session';

interface LoginOptions {
  url?: string;
  out?: string;
  port?: number;
  browser: boolean;
}

async function login(session: Session, options: LoginOptions): Promise<void> {
  const file = options.out ?? defaultLoginFile();
  const old = existsSync(file) ? (readCredentialsFile(file) as LoginFile) : undefined;
  if (old && !old.renew_at)
    throw new UsageError(
      `${file} holds credentials that are not from remit login. Name another file with --out.`,
    );
  const url = (options.url ?? process.env.REMIT_URL ?? old?.url ?? '').replace(/\/+$/, '');
  if (!/^https?:\/\//.test(url) || !URL.canParse(url))
    throw new UsageError('Name the bus, as in --url https://remit.example.com.');
  const { authorization_url } = await fetchOffer(url);
  if (!authorization_url)
    throw new UsageError(`${url} has no single sign-on. Its operator sets that up in REMIT_JWT_ISSUERS.`);

  const fresh = await exchange(url, await signInWithBrowser(authorization_url, options));
  const { id } = fresh;
  const private_key = old?.id === id && old.url === url ? old.private_key : undefined;
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  await saveCredentials(file, { replace: old !== undefined }, () =>
    Promise.resolve({ answer: undefined, credentials: { ...fresh, private_key } }),
  );
  session.show(
    { id, url, credentials_file: file },
    () => `Signed in to ${url} as ${id}. The credentials are in ${file}.`,
  );
}

export const command = (): Command =>
  new Command('login')
    .description("sign in with your organisation's single sign-on; later commands then need no credentials")
    .option('--url <url>', 'the bus (default: REMIT_URL, else that of the last login)')
    .option('--out <file>', 'where the credentials go, for --creds (default: ~/.config/remit/login.json)')
    .option('--port <port>', 'where on 127.0.0.1 the browser comes back (default: any free one)', integer)
    .option('--no-browser', 'only print the address to open')
    .option('--json', 'print JSON, for scripts')
    .addHelpText('after', examples('remit login --url https://remit.example.com', 'remit whoami'))
    .action(action(login));
