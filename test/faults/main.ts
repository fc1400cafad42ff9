import { cpSync, mkdtempSync, writeFileSync } from 'node:fs';
import { availableParallelism, loadavg, tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';
import { check } from './checker';
import { fault, FILE_FAULTS } from './faults';
import { type PlantedDefect, PLANTED_DEFECTS } from './planted-defects';
import { tally, type Timing, timingTable, verdict } from './report';
import { Run } from './run';

interface Options {
  seed: string;
  faults: number;
  trials: number;
  minutes: number;
  plant?: PlantedDefect;
  keep?: boolean;
}

const MIB = 1024 ** 2;
const TAKEOVER_MS = 5000;
const ROLLING_MS = 1000;
/** Enough for each wait of a stuck run to reach its own limit. */
const CHECK_MINUTES = 30;
const TIMED_FAULTS = [
  fault('kill', "policy's leader"),
  fault('pause', "policy's leader"),
  fault('kill', "the log's NATS leader"),
  fault('pause', "the log's NATS leader"),
  fault('isolate', "the log's NATS leader"),
  fault('kill', 'a gateway'),
];

const print = (line: string): void => console.log(`${new Date().toISOString().slice(11, 23)} ${line}`);

function wholeNumber(text: string): number {
  if (!/^\d{1,4}$/.test(text)) throw new InvalidArgumentError('It must be a whole number below 10000.');
  return Number(text);
}

async function inject(run: Run, { faults, trials, plant }: Options, timings: Timing[]): Promise<void> {
  for (const timedFault of Array.from({ length: trials }, () => TIMED_FAULTS).flat()) {
    if (run.stopRequested) break;
    timings.push({ name: timedFault.name, targetMs: TAKEOVER_MS, gaps: await run.timed(timedFault) });
  }
  for (const child of trials > 0 ? run.testbed.cluster.processes() : []) {
    if (child.name === 'redis' || run.stopRequested) continue;
    const name = `rolling restart of ${child.name.startsWith('nats') ? 'NATS' : 'the services'}`;
    timings.push({ name, targetMs: ROLLING_MS, gaps: await run.restart(child) });
  }
  const wantsMore = (): boolean => run.injected.length < faults && !run.stopRequested;
  for (const share of [0.93, 1]) if (wantsMore()) await run.fill(share);
  for (const fileFault of FILE_FAULTS) if (wantsMore()) await run.alone(fileFault);
  await run.injectRandomFaults(faults);
  await run.workload.waitForEveryKindOfWork();
  if (!plant) return;
  print(`planting ${plant}`);
  await PLANTED_DEFECTS[plant](run);
}

function keepEvidence({ testbed, workload }: Run): void {
  const folder = mkdtempSync(join(tmpdir(), 'remit-faults-'));
  cpSync(join(testbed.cluster.dir, 'logs'), folder, { recursive: true });
  cpSync(testbed.archiveDir, join(folder, 'archive'), { recursive: true });
  // With the archives in it, a long run's history is more than one string can hold.
  const withoutArchives = (key: string, value: unknown): unknown => (key === 'archives' ? [] : value);
  if (workload)
    writeFileSync(join(folder, 'history.json'), JSON.stringify(workload.runState.history, withoutArchives));
  console.log(`The logs, the archive and the history are in ${folder}`);
}

/** Whether every promise held. Speed is reported, and fails nothing: it depends on the machine. */
async function examine(run: Run, options: Options): Promise<boolean> {
  const timings: Timing[] = [];
  await run.start();
  const stuck = await inject(run, options, timings).catch((error: Error) => error);
  if (stuck) console.log(`STUCK: ${stuck.message}`);
  const faultsEndedAt = Math.round(process.uptime());
  if (timings.length > 0) console.log(`\n${timingTable(timings)}`);
  const history = await run.workload.finish();
  const violations = [...check(history)];
  const machine = `load average ${loadavg()[1]?.toFixed(1)} on ${availableParallelism()} cores`;
  console.log(
    `\nSeed ${options.seed}: ${run.injected.length} faults in ${faultsEndedAt} s, checked after ${Math.round(process.uptime())} s, ${machine}`,
  );
  console.log(`${tally(history)}\n${verdict(violations)}`);
  return !stuck && violations.length === 0;
}

async function main(options: Options): Promise<void> {
  const run = new Run(options.seed, (128 + 2 * options.faults + 24 * options.trials) * MIB, print);
  setTimeout(() => {
    print(`${options.minutes} minutes have passed. The faults will stop, and the run will be checked.`);
    run.stopRequested = true;
  }, options.minutes * 60_000);
  const cutShort = new Promise<never>((_, reject) => {
    setTimeout(
      () => reject(new Error(`The run had no verdict ${CHECK_MINUTES} minutes after its limit.`)),
      (options.minutes + CHECK_MINUTES) * 60_000,
    );
    process.once('SIGTERM', () => reject(new Error('Stopped.')));
    process.once('SIGINT', () => {
      print('The faults will stop early, and the run will be checked. Press Ctrl-C again to quit.');
      run.stopRequested = true;
    });
  });
  const passed = await Promise.race([examine(run, options), cutShort]).catch((error: Error) =>
    console.error(error.message),
  );
  if (!passed || options.keep) keepEvidence(run);
  await run.stop();
  process.exit(passed ? 0 : 1);
}

void new Command('npm run faults --')
  .description('Injects faults into a throw-away cluster on loopback, and checks what its clients saw.')
  .option('--seed <text>', 'chooses the faults and what the clients do', '1')
  .option('--faults <count>', 'how many to inject; the timed ones count', wholeNumber, 200)
  .option(
    '--trials <count>',
    'how often to time each kind of death; 0 also skips the rolling restarts',
    wholeNumber,
    2,
  )
  .option('--minutes <count>', 'stop the faults after this long, and check the run', wholeNumber, 30)
  .addOption(
    new Option('--plant <fault>', 'end with harm that the checker must find').choices(
      Object.keys(PLANTED_DEFECTS),
    ),
  )
  .option('--keep', 'keep the logs and the history of a run that passes')
  .action(main)
  .parseAsync();
