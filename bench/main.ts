import { cpus, totalmem } from 'node:os';
import { Argument, Command } from 'commander';
import { growth } from './suites/growth';
import { history, retention } from './suites/history';
import { neighbours } from './suites/neighbours';
import { overload } from './suites/overload';
import { roundTrips } from './suites/round-trips';
import { scale } from './suites/scale';
import { teamLists } from './suites/team-lists';
import { wide } from './suites/wide';
import { workQueue } from './suites/work-queue';
import { worker } from './suites/worker';
import type { Options, Suite } from './trial';

const SUITES: Record<string, Suite> = {
  'round-trips': roundTrips,
  scale,
  growth,
  history,
  retention,
  neighbours,
  overload,
  teams: teamLists,
  'work-queue': workQueue,
  worker,
  wide,
};

async function report(names: string[], options: Options): Promise<void> {
  console.log(
    `${cpus().length} x ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}`,
  );
  for (const name of names.includes('all') ? Object.keys(SUITES) : names) {
    console.log(`\n${name}\n\n| Case | Measured | Target | |\n| --- | --- | --- | --- |`);
    for await (const finding of (SUITES[name] as Suite)(options)) {
      const verdict = finding.met === undefined ? '' : finding.met ? 'met' : 'missed';
      console.log(`| ${finding.case} | ${finding.figure} | ${finding.target ?? ''} | ${verdict} |`);
    }
  }
}

void new Command('npm run bench --')
  .description(
    'Measure Remit on real servers, beside its peers. Run it on an idle machine, with TMPDIR on a real disk.',
  )
  .addArgument(new Argument('[suites...]').choices([...Object.keys(SUITES), 'all']).default(['round-trips']))
  .option('--seconds <n>', 'the length of one timed run', Number, 4)
  .option('--scale <share>', 'the share of each large count to use, for a quick look', Number, 1)
  .option('--profile <folder>', "write the services' CPU profiles of the last round-trip trial there")
  .action(report)
  .parseAsync();
