import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'libsql';
import { eventually } from '#launcher';
import { WAIT_LIMIT_MS } from './clients/workload';
import type { Run } from './run';

const SENDS_BETWEEN = 60;

/**
 * Defects that Remit does not claim to survive. A run with one must fail, which shows that the checker can
 * detect it. Each is repeated until a client has been affected, so the result does not depend on luck.
 */
export const PLANTED_DEFECTS = {
  /** Policy's databases lose rows and keep their log position, so a repeated message is taken for a new one. */
  async amnesia({ testbed: { cluster }, workload }: Run): Promise<void> {
    const { sent } = workload.runState.history;
    const { historyDir } = cluster.servers;
    const forget = async (): Promise<boolean> => {
      const count = sent.length;
      await eventually(() => sent.length > count + SENDS_BETWEEN, { timeoutMs: WAIT_LIMIT_MS });
      if (sent.some(({ intent, outcome }) => intent === 'clash' && outcome === 'accepted')) return true;
      await cluster.kill('policy', 'SIGTERM');
      for (const file of readdirSync(historyDir).filter((name) => /^policy-\d+\.db$/.test(name))) {
        const database = new Sqlite(join(historyDir, file));
        database.exec("DELETE FROM rows WHERE key LIKE '%letter-%'");
        database.close();
      }
      await cluster.start('policy');
      return false;
    };
    await eventually(forget, { timeoutMs: WAIT_LIMIT_MS });
  },
};

export type PlantedDefect = keyof typeof PLANTED_DEFECTS;
