import { BaseStore } from '#event-store/log/base-store';
import { startServers } from '#launcher';
import {
  append,
  type Frontier,
  type Hash,
  hashLeaf,
  proveConsistency,
  rootOf,
  type Subtree,
  verifyConsistency,
} from '#tlog';
import { RemovedRecords } from './removed-records';

const [GROUPS, GROUP_RECORDS, KEPT] = [60, 3, 5];
const UNARCHIVED = 7 * GROUP_RECORDS;

it('lets go of old archived hashes, and still links every checkpoint before and after them', async () => {
  const cluster = await startServers();
  try {
    await cluster.servers.withNats(0, async (nats) => {
      const bases = new BaseStore(await nats.jetstreamManager());
      await bases.create(1);
      const heads: { size: number; root: Hash }[] = [];
      let tree: Frontier | undefined;
      // One trim for each group, with a checkpoint at each record.
      for (let size = 0; size < GROUPS * GROUP_RECORDS;) {
        const removed = new RemovedRecords(bases);
        await removed.setArchived(size, size === 0 || size >= UNARCHIVED);
        await removed.removeOldArchivedGroups(size, KEPT);
        const group: Subtree[] = [];
        for (let count = 0; count < GROUP_RECORDS; count++) {
          const leaf = hashLeaf(Buffer.from(`record ${++size}`));
          group.push([1, size, leaf]);
          tree = append(tree, leaf, (hash, width, end) => group.push([width, end, hash]));
          heads.push({ size, root: rootOf(tree) });
        }
        await removed.saveGroup(size, group);
      }

      const removed = new RemovedRecords(bases);
      const latest = heads.at(-1)!;
      const promised = heads.filter(
        ({ size }) => size <= UNARCHIVED || size >= latest.size - (KEPT + 1) * GROUP_RECORDS,
      );
      for (const head of promised) {
        const proof = await proveConsistency(head.size, latest.size, (span) => removed.subtree(span));
        expect(verifyConsistency(head, latest, proof)).toBe(true);
      }
      // Of the 47 old groups, those with record 22, 24, 32, 64, 128, 160 or 162.
      expect((await removed.groupEnds()).filter((end) => end > UNARCHIVED)).toEqual([
        24, 33, 66, 129, 162, 165, 168, 171, 174, 177, 180,
      ]);
      await expect(removed.subtree({ start: 99, end: 100 })).rejects.toThrow('through the archive files');
    });
  } finally {
    await cluster.stop();
  }
});
