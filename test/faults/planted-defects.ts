import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'libsql';
import { eventually } from '#launcher';
import { WAIT_LIMIT_MS } from './clients/wait-limit';
import type { Sent } from './history';
import type { Run } from './run';

/** By then no sender repeats an id from before the loss. */
const SENDS_BETWEEN = 300;

/**
 * Defects that Remit does not claim to survive. A run with one must fail, which shows that the checker can
 * detect it. Each is repeated until a client has been affected, so the result does not depend on luck.
 */
export const PLANTED_DEFECTS = {
  /** Policy's databases lose rows and keep their log position, so a repeated message is taken for a new one. */
  async amnesia({ testbed: { cluster }, workload }: Run): Promise<void> {
    const { sent } = workload.runState.history;
    const { historyDir } = cluster.servers;
    const accepted = (): Sent[] => sent.filter(({ outcome }) => outcome === 'accepted');
    const hasHit = (): boolean => accepted().some(({ intent }) => intent === 'clash');
    const forget = async (): Promise<boolean> => {
      await cluster.kill('policy', 'SIGTERM');
      for (const file of readdirSync(historyDir).filter((name) => /^policy-\d+\.db$/.test(name))) {
        const database = new Sqlite(join(historyDir, file));
        database.exec("DELETE FROM rows WHERE key LIKE '%letter-%'");
        database.close();
      }
      await cluster.start('policy');
      const enough = accepted().length + SENDS_BETWEEN;
      await eventually(() => hasHit() || accepted().length > enough, { timeoutMs: WAIT_LIMIT_MS });
      return hasHit();
    };
    await eventually(forget, { timeoutMs: WAIT_LIMIT_MS });
  },
};

export type PlantedDefect = keyof typeof PLANTED_DEFECTS;
