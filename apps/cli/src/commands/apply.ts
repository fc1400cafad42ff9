import type { Command } from 'commander';
import type { ApplyOptions } from '../apply/apply';
import { clientCommand, examples, operatorAction } from '../session';

const FORMAT = `
The file:
  agents:
    - id: lead
      trust_level: 3
      channels: [releases]
    - id: on-call
      role: human
      login: { issuer: https://sso.example.com, subject: '248289761001' }

A field that is left out takes its default, except that an identity keeps its token,
key, channels and disabled state. Without --prune, identities that the file does not
name are left alone.`;

export const command = (): Command =>
  clientCommand('apply', 'make identities as a YAML file describes them; safe to repeat')
    .requiredOption('-f, --file <file>', 'YAML or JSON, or - for standard input')
    .option(
      '--out-dir <dir>',
      'for the credentials of new identities that have no token_sha256 or login',
      '.',
    )
    .option('--dry-run', 'say what would change, and change nothing')
    .option('--prune', 'disable the identities that the file does not name, except you and admin')
    .option('--check', 'only check the file, with no bus')
    .addHelpText('after', FORMAT)
    .addHelpText('after', examples('remit apply -f agents.yaml --out-dir credentials'))
    .action(
      operatorAction(async (session, options: ApplyOptions) => {
        const { apply } = await import('../apply/apply.js');
        await apply(session, options);
      }),
    );
