import { eventually } from '#launcher';
import { WAIT_LIMIT_MS } from './clients/workload';
import type { Run } from './run';

/**
 * Defects that Remit does not claim to survive. A run with one must fail, which shows that the checker can
 * detect it. Each is repeated until a client has been affected, so the result does not depend on luck.
 */
export const PLANTED_DEFECTS = {
  /** Redis loses policy's rows and keeps their log position, so a repeated message is taken for a new one. */
  async amnesia({ testbed, workload }: Run): Promise<void> {
    const { sent } = workload.runState.history;
    const forget = async (): Promise<boolean> => {
      await testbed.cluster.servers.withRedis(async (redis) => {
        for (const key of await redis.keys('remit:*:policy:*:rows')) {
          const fields = (await redis.hkeys(key)).filter((field) => field.includes('letter-'));
          if (fields.length > 0) await redis.hdel(key, ...fields);
        }
      });
      return sent.some(({ intent, outcome }) => intent === 'clash' && outcome === 'accepted');
    };
    await eventually(forget, { timeoutMs: WAIT_LIMIT_MS });
  },
};

export type PlantedDefect = keyof typeof PLANTED_DEFECTS;
