import { Inject, Injectable } from '@nestjs/common';
import type { CommandOf } from '#domain';
import { EventLog, migrationObstacle } from '#event-store';
import { type ErasureView, invalid, isTransient, RemitError, unavailable } from '#protocol';
import { ProcessControl } from '#service';
import { pause } from '#util';
import type { ApiCall } from '../api/api';
import { CommandExecutor } from '../api/command-executor';
import { Services } from '../api/services';

const POLL_MS = 100;
/** A little less than a gateway allows a request. */
const WAIT_MS = 4 * 60_000;

/** Asks policy for an erasure, and holds the answer back until the text is gone. */
@Injectable()
export class Erasures {
  constructor(
    @Inject(CommandExecutor) executor: CommandExecutor,
    @Inject(EventLog) private readonly log: EventLog,
    @Inject(ProcessControl) private readonly control: ProcessControl,
    @Inject(Services) private readonly services: Services,
  ) {
    executor.handle('erase', (command, call) => this.erase(command, call));
  }

  private async erase(command: CommandOf<'erase'>, { gone }: ApiCall): Promise<ErasureView> {
    const { caller, input } = command;
    if ([input.task_id, input.ref, input.record].filter((each) => each !== undefined).length !== 1) {
      const message = 'give exactly one of task_id, ref and record';
      throw invalid('INVALID_REQUEST', [{ code: 'FIELD_VALUE', field: 'task_id', message }]);
    }
    await this.assertMigrated();
    const position = await this.locate(input);
    const { id } = await this.services.ask('requestErasure', { ...command, input: { ...input, position } });

    const signals = [this.control.signal, gone?.()];
    for (const until = Date.now() + WAIT_MS; Date.now() < until && !signals.some((each) => each?.aborted);) {
      await pause(POLL_MS);
      const erasure = await this.services.ask('getErasure', { caller, input: { id } }).catch(ifTransient);
      if (erasure?.status !== 'completed') continue;
      // This gateway drops what it has cached once it reads of the completion.
      await this.log.catchUp();
      return erasure;
    }
    throw unavailable(`The erasure ${id} is on record and still in progress. It finishes by itself.`);
  }

  private async locate({ ref, record }: CommandOf<'erase'>['input']): Promise<number | undefined> {
    if (ref !== undefined) return this.services.ask('locateMessage', { input: { ref } });
    if (record !== undefined) return this.services.ask('locateRecord', { input: { index: record } });
    return undefined;
  }

  private async assertMigrated(): Promise<void> {
    const { config } = await this.log.stream.info().catch(() => {
      throw unavailable('The log cannot be reached.');
    });
    if (!config.deny_delete) return;
    const message = `Nothing can be erased until the log is migrated, which failed: ${migrationObstacle(config)}. Put that right, and restart the policy service.`;
    throw new RemitError('STORAGE_FULL', message);
  }
}

function ifTransient(error: unknown): undefined {
  if (!(error instanceof RemitError && isTransient(error.code))) throw error;
}
