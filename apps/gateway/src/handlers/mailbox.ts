import { Inject, Injectable } from '@nestjs/common';
import {
  type Caller,
  type CommandOf,
  type Entry,
  type LeasedMessage,
  type HangUp,
  iso,
  StoredMessage,
  type Poll,
} from '#domain';
import { EventLog } from '#event-store';
import { pause, randomText } from '#util';
import { type Delivery, unavailable } from '#protocol';
import { ProcessControl, ServiceLogger } from '#service';
import { IdentityLimits } from '../api/identity-limits';
import type { ApiCall } from '../api/api';
import { CommandExecutor } from '../api/command-executor';
import { RawJson } from '../api/raw-json';
import { Services } from '../api/services';

const RECORD_WAIT_MS = 2000;

/** Fetches an agent's mail: the router leases log positions, and the text is read here from the log. */
@Injectable()
export class Mailbox {
  constructor(
    @Inject(CommandExecutor) executor: CommandExecutor,
    @Inject(ServiceLogger) private readonly logger: ServiceLogger,
    @Inject(EventLog) private readonly log: EventLog,
    @Inject(ProcessControl) private readonly control: ProcessControl,
    @Inject(Services) private readonly services: Services,
    @Inject(IdentityLimits) private readonly limits: IdentityLimits,
  ) {
    executor.handle('receive', (command, call) => this.receive(command, call));
  }

  /** Each delivered message as JSON text. */
  async poll(caller: Caller, input: Poll, proof: boolean): Promise<string[]> {
    const leased = await this.services.ask('receive', { caller, input }, input.wait * 1000);
    return Promise.all(leased.map((message) => this.render(message, proof)));
  }

  /** A socket must be able to send while the router is away, so this neither fails nor waits for long. */
  async recordConnection(caller: Caller): Promise<void> {
    const recorded = this.services
      .ask('recordConnection', { caller, input: {} })
      .catch((err: unknown) => this.logger.debug({ err }, 'a connection was not recorded'));
    await Promise.race([recorded, pause(RECORD_WAIT_MS)]);
  }

  /** If the router does not hear it, the poll and its leases run out by themselves. */
  async hangUp(caller: Caller, input: HangUp): Promise<void> {
    await this.services
      .ask('hangUp', { caller, input })
      .catch((err: unknown) => this.logger.warn({ err }, 'the router was not told that a poll ended'));
  }

  private async receive({ caller, input }: CommandOf<'receive'>, { gone }: ApiCall): Promise<RawJson> {
    const { wait, instance, proof, ...limits } = input;
    const poller = randomText(9, 'base64url');
    const hangUp = (): void => void this.hangUp(caller, { instance, poller });
    // A poll that no one waits for would lease mail that then sits out its ack timeout.
    const signals = wait > 0 ? [this.control.signal, gone?.()] : [];
    const poll = async (seconds: number): Promise<string[]> => {
      if (signals.some((signal) => signal?.aborted)) throw unavailable('The connection is closing.');
      return this.poll(caller, { ...limits, wait: seconds, instance, poller }, Boolean(proof));
    };
    for (const signal of signals) signal?.addEventListener('abort', hangUp);
    try {
      // Mail that is ready counts as a read. A long poll must not hold one of the identity's read slots.
      const ready = await this.limits.limitRead(caller.id, () => poll(0));
      const messages = ready.length > 0 || wait === 0 ? ready : await poll(wait);
      return new RawJson(`{"messages":[${messages.join()}]}`);
    } catch (error) {
      hangUp();
      throw error;
    } finally {
      for (const signal of signals) signal?.removeEventListener('abort', hangUp);
    }
  }

  private readonly read = (position: number): Promise<Entry> => this.log.entry(position) as Promise<Entry>;

  private async render(
    { position, receipt, attempt, shared }: LeasedMessage,
    proof: boolean,
  ): Promise<string> {
    const stored = await StoredMessage.read(position, this.read);
    const { text, signature } = stored.body;
    const delivery: Delivery = {
      ref: stored.event.ref,
      receipt,
      attempt,
      accepted_at: iso(stored.entry.at),
      auth: stored.auth,
      shared,
      proof: proof && signature ? { signed: Buffer.from(text).toString('base64'), signature } : undefined,
    };
    return stored.text({ delivery });
  }
}
