import { Inject, Injectable } from '@nestjs/common';
import type { Command } from '#domain';
import { generateToken, hashToken, type Output } from '#protocol';
import { Api } from './api';
import { Services } from './services';
import { Sessions } from './sessions';

/** A token is made here and shown once. No other service, and no log, ever sees more than its hash. */
@Injectable()
export class Tokens {
  constructor(
    @Inject(Api) api: Api,
    @Inject(Services) private readonly services: Services,
    @Inject(Sessions) private readonly sessions: Sessions,
  ) {
    api.handle('registerAgent', (command) => this.withNewToken(command, () => true));
    api.handle('rotateToken', (command) => this.withNewToken(command, () => true));
    api.handle('putAgent', (command: Command<{ token_sha256?: string }>) =>
      this.withNewToken(command, ({ change }) => change === 'created' && !command.input.token_sha256),
    );
    api.handle('updateAgent', (command) => this.change(command));
    api.handle('revokeAgent', (command) => this.change(command));
  }

  private async withNewToken(
    command: Command<object>,
    used: (reply: Output<'putAgent'>) => boolean,
  ): Promise<object> {
    const token = generateToken();
    const reply = await this.change({
      ...command,
      input: { ...command.input, new_token_sha256: hashToken(token) },
    });
    return used(reply) ? { ...reply, token } : reply;
  }

  /** Answers once the connections that the change ends have been cut. */
  private async change(command: Command): Promise<Output<'putAgent'>> {
    const reply = await this.services.get('policy').ask<Output<'putAgent'>>(command);
    await this.sessions.settled();
    return reply;
  }
}
