import {
  type Credentials,
  LaunchError,
  LOOPBACK,
  obtainPrograms,
  type Reservation,
  reserveAnyPort,
  reservePort,
  reservePortFrom,
  Servers,
  supervise,
} from '#launcher';
import { DataFolder, EVIDENCE_DIR } from '#launcher/data-folder';
import { dropUncheckedBlocks, keepUncheckedBlocks } from '#launcher/unchecked-blocks';
import { type Lifetime, runUntilStopped } from '#service/lifetime';
import { printable } from '../terminal';
import { handOutCredentials, withdrawCredentials } from './identities';
import { rotateLogs } from './logs';
import { host, loadServices, readSettings } from './services';
import { dashboardLink, welcome } from './welcome';

export interface UpOptions {
  data: string;
  port?: number;
  natsPort?: number;
  demo?: boolean;
}

const DEFAULT_PORTS = { '--port': 8080, '--nats-port': 4222 };

const say = (text: string): void => console.log(printable(text));

async function choosePort(flag: keyof typeof DEFAULT_PORTS, asked: number | undefined): Promise<Reservation> {
  if (asked === 0) return reserveAnyPort();
  if (asked !== undefined) {
    const reservation = await reservePort(asked);
    if (reservation) return reservation;
    throw new LaunchError(`Port ${asked} is already in use. Free it, or choose another ${flag}.`);
  }
  const usual = DEFAULT_PORTS[flag];
  const reservation = await reservePortFrom(usual);
  if (reservation.port !== usual)
    say(`Port ${usual} is taken, so using ${reservation.port} (${flag} sets it).`);
  return reservation;
}

/** The user's settings. NATS_* and REDIS_* are about other servers than ours. */
const userSettings = (): NodeJS.ProcessEnv =>
  Object.fromEntries(Object.entries(process.env).filter(([name]) => /^(REMIT|OTEL)_/.test(name)));

/** The user's settings, but for those that have to fit our servers and secrets. */
function withOurs(ours: Record<string, string>): NodeJS.ProcessEnv {
  const settings = userSettings();
  for (const name of Object.keys(ours).flatMap((name) => [name, `${name}_FILE`])) {
    if (settings[name]) say(`Ignoring ${name}: remit up sets its own.`);
    delete settings[name];
  }
  return { ...settings, ...ours };
}

async function demonstrate(
  admin: Credentials,
  human: Credentials | undefined,
  dataDir: string,
  signal: AbortSignal,
): Promise<void> {
  try {
    if (!human) throw new Error('it needs the identity `you` with its first token');
    const { runDemo } = await import('../../../../examples/demo/demo.js');
    await runDemo({ admin, human, dataDir, signal });
    say(`\nIts task is on the dashboard, under Delegations: ${dashboardLink(human)}`);
    say('The demo is over, and the bus is still running. Ctrl-C stops it.');
  } catch (error) {
    if (signal.aborted) return;
    say(`\nThe demo failed: ${(error as Error).message}\nThe bus is still running. Ctrl-C stops it.`);
    process.exitCode = 1;
  }
}

async function start(options: UpOptions, lifetime: Lifetime): Promise<void> {
  const { signal } = lifetime;
  const asked = readSettings(userSettings());
  const folder = await DataFolder.open(options.data);
  const secrets = folder.secrets();
  const httpPort = await choosePort('--port', options.port ?? asked.port);
  const natsPort = await choosePort('--nats-port', options.natsPort);
  const saved = withdrawCredentials(folder);

  const programs = await obtainPrograms({
    onDownload: (name) => say(`Fetching ${name} (first start only)…`),
  });
  const servers = await Servers.create({
    dir: folder.path,
    secrets,
    programs,
    natsPort,
    holds: [folder.lock],
  });
  lifetime.onStop(() => servers.stop());
  keepUncheckedBlocks(folder.path);
  const [, definitions] = await Promise.all([servers.start(), loadServices('all')]);

  const listensOn = ['0.0.0.0', '::'].includes(asked.host) ? LOOPBACK : asked.host;
  const url = `http://${listensOn.includes(':') ? `[${listensOn}]` : listensOn}:${httpPort.port}`;
  const urls = { url, nats_url: servers.natsUrls[0]! };
  const settings = readSettings({
    REMIT_PUBLIC_URL: urls.url,
    REMIT_PUBLIC_NATS_URL: urls.nats_url,
    REMIT_EVIDENCE_DIR: folder.file(EVIDENCE_DIR),
    ...withOurs(servers.env()),
    REMIT_PORT: String(httpPort.port),
    REMIT_PORT_FILE: undefined,
  });

  const logFile = folder.file('logs/services.log');
  rotateLogs([logFile, ...servers.children.map((child) => child.logFile)], say);

  const runServices = async (): Promise<void> => {
    // A service that cannot go on logs why and ends the process.
    process.on(
      'exit',
      () => signal.aborted || console.error(`A service failed. The end of ${logFile} says why.`),
    );
    httpPort.release();
    const services = await host(definitions, settings, lifetime, logFile);
    await services.ready();
    dropUncheckedBlocks(folder.path);
    const { admin, human } = await handOutCredentials(folder, secrets, saved, urls, say);
    say(welcome(folder.path, admin, human));
    if (options.demo) await demonstrate(admin, human, folder.path, signal);
  };
  await Promise.all([runServices(), ...servers.children.map((child) => supervise(child, signal, say))]);
}

/** A whole bus on this machine: the services in this process, and NATS and Redis as its children. */
export async function up(options: UpOptions): Promise<void> {
  await runUntilStopped((lifetime) => start(options, lifetime));
  say('Stopped.');
}
