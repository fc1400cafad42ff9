import type { Timer, WithIdentities } from '#domain';

type AnyTimer = Timer<WithIdentities, unknown>;
type TimerContext = Parameters<AnyTimer['dueAt']>[2];

/**
 * When one timer comes due for each row, as a leader knows it. A leader looks at a row again only when that row is
 * written or its time comes, so a change elsewhere can put a timer off, but never bring it forward.
 */
export class DueTimes {
  private readonly known = new Map<string, number | undefined>();

  constructor(
    readonly timer: AnyTimer,
    private readonly state: WithIdentities,
  ) {
    const { signal } = new AbortController();
    timer.table(state).watch((key) => this.known.delete(key), signal);
    timer.dependsOn?.(state).watch(() => this.known.clear(), signal);
  }

  of(key: string, row: unknown, context: TimerContext): number | undefined {
    const dueAt = this.timer.dueAt(row, this.state, context);
    if (!this.known.has(key)) this.known.set(key, dueAt);
    const known = this.known.get(key);
    return known === undefined || dueAt === undefined ? undefined : Math.max(known, dueAt);
  }
}
