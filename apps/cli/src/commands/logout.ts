import { rmSync } from 'node:fs';
import { Command } from 'commander';
import { defaultLoginFile } from '../login/login-file';

export const command = (): Command =>
  new Command('logout')
    .description('delete the credentials that `remit login` saved')
    .action(() => rmSync(defaultLoginFile(), { force: true }));
