import { relative } from 'node:path';
import { quote } from 'shell-quote';
import { CLI, type Credentials } from '#launcher';

/** As short as it can be written from here. */
function shown(path: string): string {
  const near = relative('.', path);
  return near.startsWith('..') ? path : near || '.';
}

export const dashboardLink = ({ url, token }: Credentials): string => `${url}/#token=${token}`;

export function welcome(dataDir: string, admin: Credentials, human: Credentials | undefined): string {
  // Under npm the command is not on the user's PATH.
  const alias = process.env.npm_command ? `  alias remit=${quote([quote(['node', CLI])])}\n` : '';
  const data = shown(dataDir);
  const asAdmin = data === '.remit' ? '' : ` --creds ${quote([`${data}/admin.json`])}`;
  return `Remit is ready.

  Dashboard  ${human ? dashboardLink(human) : `${admin.url}/`}
  HTTP       ${admin.url} (described at /openapi.json)
  NATS       ${admin.nats_url}
  Data       ${data} (admin.json, human.json, logs)

Try next, from this folder in another terminal:

${alias}  remit agent add sender${asAdmin}
  remit agent add receiver${asAdmin}
  remit send --creds sender.creds.json --to receiver --body hello
  remit receive --creds receiver.creds.json --ack

Ctrl-C stops everything.`;
}
