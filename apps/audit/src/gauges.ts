import { Gauge, type Registry } from 'prom-client';
import { type AuditState, sizeOf, SINGLETON_KEY, treeOf } from './state';

/** They are read from memory at each scrape. `copied` is undefined on a replica that does not lead. */
export function registerGauges(
  registry: Registry,
  state: AuditState,
  copied: () => number | undefined,
): void {
  const gauge = (name: string, help: string, read: () => number): Gauge =>
    new Gauge({
      name: `remit_audit_${name}`,
      help,
      registers: [registry],
      collect(): void {
        this.set(read());
      },
    });
  const checkpointed = (): number => state.checkpoint.get(SINGLETON_KEY)?.size ?? 0;
  const behind = (size: number): number => Math.max(0, treeOf(state).sizeToSign - size);

  gauge('records', 'Records in the tree.', () => sizeOf(treeOf(state)));
  gauge('checkpointed_records', 'Records that the last checkpoint covers.', checkpointed);
  gauge('copied_records', 'Records in the stream AUDIT. 0 on a follower.', () => copied() ?? 0);
  gauge('checkpoint_lag_records', 'Records that wait for a checkpoint.', () => behind(checkpointed()));
  gauge('copy_lag_records', 'Records that wait to reach the stream AUDIT. 0 on a follower.', () =>
    behind(copied() ?? Infinity),
  );
}
