import { Command } from 'commander';
import type { BackupOptions } from '../backup/backup';
import { integer } from '../options';
import { examples, operatorAction } from '../session';

export const command = (): Command =>
  new Command('backup')
    .description('save the log, the drop box and the artifacts in one file, while the bus runs or not')
    .argument('[out]', 'the same as --out')
    .option('--out <path>', 'a new file, a folder to make one in, or - for standard output', '.')
    .option('--keep <n>', 'then delete all but the newest n backups in that folder', integer)
    .option('--data <dir>', 'the data folder of remit up (default: .remit, unless NATS_URL is set)')
    .option('--creds <file>', "a data folder's admin.json, as another way to name the folder")
    .option('--no-secrets', "leave out a data folder's tokens and keys")
    .option('--salvage', 'save a damaged log up to its first damage')
    .option('--json', 'print JSON, for scripts')
    .addHelpText(
      'after',
      examples(
        'remit backup --out monday.backup',
        'NATS_URL=nats://nats:4222 NATS_PASSWORD_FILE=nats-password-all remit backup --out /backups --keep 7',
      ),
    )
    .action(
      operatorAction(async (session, out: string | undefined, options: BackupOptions) => {
        const { backup } = await import('../backup/backup.js');
        await backup(session, { ...options, out: out ?? options.out });
      }),
    );
