import type { RateWindow, Spend } from '#domain';
import type { ArchiveIndex, ArchiveTable, Store, Table } from '#event-store';
import type { UsageReport } from '#protocol';

export interface ModelSpend {
  model?: string;
  nano_usd: number;
  input_tokens: number;
  output_tokens: number;
}

/** What one agent spent on one day. */
export interface DaySpend {
  agent: string;
  /** The team that it was in at its first report of the day. */
  team?: string;
  /** Days since 1970, in UTC. */
  day: number;
  nano_usd: number;
  models: readonly ModelSpend[];
}

export interface DailyAccount extends DaySpend {
  /** The `daily_usd` that a human granted for this day. */
  raised_usd?: number;
  warned?: true;
  /** Its day is known to have ended, so no ceiling applies to it. */
  is_past?: true;
}

/** An agent that is paused because its daily budget ran out. */
export interface DailyStop {
  agent: string;
  day: number;
  escalation_id: string;
}

export interface TeamAccount {
  team: string;
  day: number;
  nano_usd: number;
}

export interface BudgetState {
  /** By open task: the sum of its reports and of all below it. Apart from `tasks`, whose rows cost more to write. */
  spend: Table<Spend>;
  /** By closed task: its sum, where a report came after it had closed. */
  lateSpend: ArchiveTable<Spend>;
  /** By task and Idempotency-Key. */
  usageKeys: ArchiveTable<UsageReport>;
  /** By agent: when it made its latest reports. */
  reportWindows: Table<RateWindow>;
  /** By agent: the last day on which it spent anything. */
  dailyAccounts: Table<DailyAccount>;
  dailyStops: Table<DailyStop>;
  teamAccounts: Table<TeamAccount>;
  /** The days before, under their agent, their team and the empty term. Each is filed when its agent next spends. */
  pastDays: ArchiveIndex<DaySpend & { filed_on: number }>;
}

export const createBudgetState = (store: Store): BudgetState => ({
  spend: store.table('spend'),
  lateSpend: store.archiveTable('ls', { filtered: true }),
  usageKeys: store.archiveTable('uk', { filtered: true, cached: () => true }),
  reportWindows: store.table('reportWindows'),
  dailyAccounts: store.table('dailyAccounts'),
  teamAccounts: store.table('teamAccounts'),
  dailyStops: store.table('dailyStops'),
  pastDays: store.index('d'),
});
