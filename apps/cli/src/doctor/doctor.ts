import type { NatsConnection } from 'nats';
import type { Host } from '#launcher';
import { LOGINS } from '#protocol';
import { WAYS_OUT } from '#service/integrity/inspection';
import { checkNats } from '#service/integrity/server-settings';
import { withLogin } from '#service/nats-connections';
import type { Settings } from '#service/settings';
import { folderOf, type LocationOptions, withFolder, withNats } from '../backup/bus-location';
import { EXIT } from '../failure';
import type { Session } from '../session';
import { examine, type Findings } from './examination';
import { compareReplicas } from './replicas';

export interface DoctorOptions extends LocationOptions {
  login: Host;
}

function describe({ log, compared_with, damage, unsafe, unchecked }: Findings): string {
  const section = (title: string, lines: string[]): string[] =>
    lines.length > 0 ? [`${title}:\n${lines.map((line) => `  ${line}`).join('\n')}`] : [];
  const read =
    log &&
    `Read ${log.messages} messages of the log ${log.id}: ${log.events} events and ${log.checkpoints} signed checkpoints.`;
  return [
    read ?? 'There is no log here.',
    ...section('Compared with', compared_with),
    ...section('Not checked', unchecked),
    ...section('Unsafe settings', unsafe),
    ...section('The log is damaged', damage),
    ...(damage.length > 0 ? [WAYS_OUT] : []),
    ...(damage.length + unsafe.length === 0 ? ['No problem was found.'] : []),
  ].join('\n\n');
}

export async function doctor(session: Session, options: DoctorOptions): Promise<void> {
  const folder = folderOf(options);
  const login = LOGINS.service(folder === undefined ? options.login : 'all');
  const run = async (nats: NatsConnection, settings: Settings): Promise<Findings> => {
    const findings = await examine(nats, settings, { login, folder, readsAll: true });
    const { unsafe, unchecked } = await checkNats(nats, login, settings);
    findings.unsafe.push(...unsafe);
    findings.unchecked.push(...unchecked);
    // Both take the system account, so the first tells whether this login has it.
    if (settings.replicas > 1 && unchecked.length === 0) {
      const compare = (system: NatsConnection): Promise<string[]> =>
        compareReplicas(system, settings.replicas);
      findings.damage.push(...(await withLogin(settings, LOGINS.gatewaySystem, compare)));
    }
    return findings;
  };
  const findings = await (folder === undefined ? withNats(process.env, run, login) : withFolder(folder, run));
  const ok = findings.damage.length + findings.unsafe.length === 0;
  session.show({ ok, ...findings }, () => describe(findings));
  if (!ok) process.exitCode = EXIT.refused;
}
