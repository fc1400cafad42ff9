import { setMaxListeners } from 'node:events';
import { isTransient, type Outcome, RemitError, unavailable, unwrap } from '#protocol/errors';
import { flatMap, type Logger, pause, randomText } from '#util';
import type { Batch } from '../log/batch';
import { Committer, type CommitGroup } from './committer';
import type { Context, Decision, Elected, Step } from '../decider';
import { PendingEntry, type Entry, type Event } from '../log/entry';
import type { EventLog } from '../log/event-log';
import type { PrefetchedRows } from '../archive/projection';
import type { Replica } from '../state/replica';
import { STORAGE_SHARES } from '../log/storage-shares';
import type { OverlayStore } from '../state/store';
import { NotLoaded } from '../archive/archive';
import { toRemitError } from '../to-remit-error';

/** What has been fetched for one run of steps. */
interface Fetched {
  keys: string[];
  prefetched?: PrefetchedRows;
  entries?: Map<number, Entry>;
  caughtUp?: boolean;
}

/** A step's end, which may be told only once `group`, and so all that it rests on, is committed. */
type Verdict<State, E extends Event> = { group?: CommitGroup<E> } & (
  { decision: Decision<State, E>; error?: undefined } | { error: RemitError }
);

const MAX_FETCHES = 4096;
const RECORD_WAIT_MS = 1000;
const RECORD_CHECK_MS = 5;

/**
 * A decision depends on what another service has answered early and is about to commit. The leader decides again
 * until it has that record, and the caller gets this error only if the record is long in coming.
 */
export class RecordPending extends RemitError {
  constructor(cause: string) {
    const error = unavailable(cause);
    super(error.code, error.message, error);
  }
}

/** One term of one replica's leadership: it decides against its uncommitted state, and commits under the fence. */
export class Leader<State, E extends Event, Config> {
  readonly leadingSince = Date.now();
  readonly epoch = this.leadingSince.toString(36) + randomText(2, 'hex');
  private readonly ending = new AbortController();
  /** Aborts when the term ends. */
  readonly signal: AbortSignal = this.ending.signal;

  private readonly committer: Committer<E>;
  private readonly overlayStore: OverlayStore;
  private readonly overlay: State;
  private overlayIsStale = false;
  private readonly listeners: (() => void)[] = [];
  private readonly resignListeners: (() => void)[] = [];
  private refs = 0;

  constructor(
    private readonly replica: Replica<State, E, Config>,
    readonly log: EventLog,
    readonly config: Config,
    readonly logger: Logger,
  ) {
    setMaxListeners(0, this.signal);
    this.overlayStore = replica.store.overlay();
    this.overlay = replica.decider.createState(this.overlayStore);
    this.committer = new Committer({
      log,
      service: replica.decider.service,
      epoch: this.epoch,
      signal: this.signal,
      logger,
      fence: () => replica.fence,
      onDropped: (groups) => {
        this.overlayIsStale = true;
        if (groups.some(({ early }) => early)) this.end();
      },
    });
  }

  /** The committed state. */
  get state(): State {
    return this.replica.state;
  }

  /** Commits the epoch, which fences out every earlier leader. Nothing may be served before. */
  async begin(): Promise<void> {
    const elected: Elected = {
      type: 'service.elected',
      service: this.replica.decider.service,
      epoch: this.epoch,
    };
    await this.run(() => ({ events: [elected as Event as E], reply: undefined, privileged: true }));
  }

  end(): void {
    this.ending.abort();
  }

  /** Calls `listener` if the term is about to end in good order. What it decides at once is still committed. */
  onResigning(listener: () => void): void {
    this.resignListeners.push(listener);
  }

  /** Resolves once the term can end with nothing left undone. */
  async resign(): Promise<void> {
    for (const listener of this.resignListeners) listener();
    await this.drained();
  }

  /** Resolves once all that has been decided so far is committed, or lost. */
  async drained(): Promise<void> {
    await this.committer.hurry()?.settled;
  }

  /** Resolves once the committed state has all that was stored, or answered early, before the call. */
  async catchUp(): Promise<void> {
    if (this.committer.groups.some(({ early }) => early)) await this.drained();
    await this.log.catchUp();
  }

  /** Calls `listener` after each batch that changed the committed state. */
  onApplied(listener: () => void): void {
    this.listeners.push(listener);
  }

  /** The host tells it each batch that the replica has applied. */
  observe(batch: Batch): void {
    this.overlayIsStale = true;
    if (batch.service === this.replica.decider.service && !this.committer.observe(batch)) return this.end();
    for (const listener of this.listeners) listener();
  }

  /** Submits one decision, and throws its refusal. */
  async run<Reply>(decide: Step<State, E, Config, Reply>['decide']): Promise<Reply> {
    const [outcome] = await this.submit([{ decide }]);
    return unwrap(outcome as Outcome<Reply>);
  }

  /**
   * Decides one sender's steps in order, and answers once they are committed. After a transient refusal the
   * rest are refused alike, so that a retry keeps the order. Waiting holds up no other call.
   */
  async submit(steps: readonly Step<State, E, Config>[]): Promise<Outcome[]> {
    const fetched: Fetched = { keys: flatMap(steps, (step) => step.prefetchKeys ?? []) };
    const prefetching = this.replica.projection.prefetch(fetched.keys);
    if (prefetching) fetched.prefetched = await prefetching;
    const verdicts: Verdict<State, E>[] = [];
    for (const step of steps) {
      const last = verdicts.at(-1);
      if (last?.error && (step.needsPrevious || isTransient(last.error.code))) {
        verdicts.push(last);
        continue;
      }
      try {
        verdicts.push(this.decide(step, fetched));
      } catch (obstacle) {
        verdicts.push(await this.decideAgain(step, fetched, obstacle));
      }
    }
    const outcomes: Outcome[] = [];
    let awaited: CommitGroup<E> | undefined;
    let failure: RemitError | undefined;
    for (const verdict of verdicts) {
      if (verdict.group !== awaited) failure = await (awaited = verdict.group)?.settled;
      outcomes.push(failure ? { error: failure.toJSON() } : this.conclude(verdict));
    }
    return outcomes;
  }

  private decide(step: Step<State, E, Config>, fetched: Fetched): Verdict<State, E> {
    const { decider, projection } = this.replica;
    if (this.signal.aborted) throw unavailable(`The ${decider.service} service changed leader.`);
    this.committer.assertRoom();
    this.refreshOverlay();
    projection.prefetched = fetched.prefetched;
    const context = this.context(fetched);
    const decision = step.decide(this.overlay, context);
    if (decision.events.length > 0) {
      const entries = decision.events.map((event) => new PendingEntry(event, context.now));
      // Should evolve or the committer throw, the overlay is rebuilt and the events never reach the log.
      this.overlayIsStale = true;
      for (const entry of entries) decider.evolve(this.overlay, entry);
      this.committer.add(entries, decision);
      this.overlayIsStale = false;
    }
    return { decision, group: decision.early ? undefined : this.committer.hurry() };
  }

  /** Fetches what a decision lacked; and reads to the log's end before a refusal, which may rest on old news. */
  private async decideAgain(
    step: Step<State, E, Config>,
    fetched: Fetched,
    obstacle: unknown,
  ): Promise<Verdict<State, E>> {
    const waitsUntil = performance.now() + RECORD_WAIT_MS;
    for (let fetches = 0; fetches < MAX_FETCHES; fetches++) {
      const lasting = obstacle instanceof RemitError && !isTransient(obstacle.code);
      try {
        if (obstacle instanceof NotLoaded) await this.fetch(obstacle.what, fetched);
        else if (obstacle instanceof RecordPending && performance.now() < waitsUntil)
          await pause(RECORD_CHECK_MS, this.signal);
        else if (lasting && !fetched.caughtUp) fetched.caughtUp = await this.log.catchUp().then(() => true);
        else break;
        return this.decide(step, fetched);
      } catch (next) {
        obstacle = next;
      }
    }
    return { error: this.toRefusal(obstacle), group: this.committer.hurry() };
  }

  private async fetch(what: NotLoaded['what'], fetched: Fetched): Promise<void> {
    if ('key' in what) {
      fetched.keys.push(what.key);
      fetched.prefetched = await this.replica.projection.prefetch(fetched.keys);
    } else if (what.position < 0) {
      await this.drained();
    } else {
      (fetched.entries ??= new Map()).set(what.position, await this.log.entry(what.position));
    }
  }

  private conclude(verdict: Verdict<State, E>): Outcome {
    if (verdict.error) return { error: verdict.error.toJSON() };
    try {
      verdict.decision.confirm?.(this.state);
      return { result: verdict.decision.reply };
    } catch (error) {
      return { error: this.toRefusal(error).toJSON() };
    }
  }

  private toRefusal(error: unknown): RemitError {
    return toRemitError(error, this.logger);
  }

  /** The overlay is the committed state plus what is uncommitted, so it is rebuilt when the former changes. */
  private refreshOverlay(): void {
    if (!this.overlayIsStale) return;
    this.overlayIsStale = false;
    this.overlayStore.discard();
    for (const { entries } of this.committer.groups) {
      for (const entry of entries) this.replica.decider.evolve(this.overlay, entry);
    }
  }

  private readonly newRef = (): string => `${this.epoch}-${(++this.refs).toString(36)}`;

  private readonly storageShare = (moreBytes: number): number =>
    (this.committer.expectedBytes + moreBytes) / this.log.limitBytes;

  private context(fetched: Fetched): Context<Config, E> {
    return {
      now: Date.now(),
      leadingSince: this.leadingSince,
      config: this.config,
      storageFull: this.storageShare(0) >= STORAGE_SHARES.newWork,
      storageShare: this.storageShare,
      newRef: this.newRef,
      randomHex,
      entry: (position) => {
        const entry = fetched.entries?.get(position) ?? this.log.recent(position);
        if (!entry) throw new NotLoaded({ position });
        return entry as Entry<E>;
      },
    };
  }
}

const randomHex = (bytes: number): string => randomText(bytes, 'hex');
