import { Command, Option } from 'commander';
import { SERVICES } from '#protocol/names';
import type { DoctorOptions } from '../doctor/doctor';
import { examples, operatorAction } from '../session';

export const command = (): Command =>
  new Command('doctor')
    .description("check the log from end to end, and the servers' settings, while the bus runs or not")
    .option('--data <dir>', 'the data folder of remit up (default: .remit, unless NATS_URL is set)')
    .option('--creds <file>', "a data folder's admin.json, as another way to name the folder")
    .addOption(
      new Option('--login <service>', 'whose password NATS_PASSWORD is')
        .choices(['all', ...SERVICES])
        .default('all'),
    )
    .option('--json', 'print JSON, for scripts')
    .addHelpText(
      'after',
      `\nIt writes nothing to the log, and exits with 1 if it finds damage or an unsafe setting.\n${examples(
        'remit doctor --data .remit',
        'NATS_URL=nats://nats:4222 NATS_PASSWORD_FILE=nats-password-all REDIS_URL=redis://redis:6379 remit doctor',
      )}`,
    )
    .action(
      operatorAction(async (session, options: DoctorOptions) => {
        const { doctor } = await import('../doctor/doctor.js');
        await doctor(session, options);
      }),
    );
