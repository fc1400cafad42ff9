import { Inject, Injectable } from '@nestjs/common';
import type { ServiceCalls } from '#domain';
import { generateToken, hashToken, type OperationName } from '#protocol';
import { CommandExecutor } from '../api/command-executor';
import { Services } from '../api/services';
import { Sessions } from '../auth/sessions';

/** A token is made here and shown once. No other service, and no log, ever sees more than its hash. */
@Injectable()
export class Tokens {
  constructor(
    @Inject(CommandExecutor) executor: CommandExecutor,
    @Inject(Services) private readonly services: Services,
    @Inject(Sessions) private readonly sessions: Sessions,
  ) {
    executor.handle('registerAgent', (command) => this.withNewToken('registerAgent', command, () => true));
    executor.handle('rotateToken', (command, _call, { tokenSha256 }) => {
      const input = { ...command.input, caller_token_sha256: tokenSha256 };
      return this.withNewToken('rotateToken', { ...command, input }, () => true);
    });
    executor.handle('putAgent', (command) =>
      this.withNewToken(
        'putAgent',
        command,
        ({ change }) => change === 'created' && !command.input.token_sha256,
      ),
    );
    for (const name of ['updateAgent', 'revokeAgent'] as const)
      executor.handle(name, (command) => this.change(name, command));
  }

  private async withNewToken<Name extends 'registerAgent' | 'rotateToken' | 'putAgent'>(
    name: Name,
    command: ServiceCalls[Name]['command'],
    used: (reply: ServiceCalls[Name]['reply']) => boolean,
  ): Promise<object> {
    const token = generateToken();
    const reply = await this.change(name, {
      ...command,
      input: { ...command.input, new_token_sha256: hashToken(token) },
    });
    return used(reply) ? { ...reply, token } : reply;
  }

  /** Answers once the connections that the change ends have been cut. */
  private async change<Name extends OperationName>(
    name: Name,
    command: ServiceCalls[Name]['command'],
  ): Promise<ServiceCalls[Name]['reply']> {
    const reply = await this.services.ask(name, command);
    await this.sessions.settled();
    return reply;
  }
}
