import { Inject, Injectable } from '@nestjs/common';
import { type Command, iso } from '#domain';
import { pause } from '#util';
import type { AgentView } from '#protocol';
import { ServiceLogger } from '#service';
import { CommandExecutor } from '../api/command-executor';
import { Services } from '../api/services';

/** A list of agents does not wait for a router that is away. */
const PATIENCE_MS = 500;

/** An agent that waits for mail leaves nothing in the log, so only the router knows that it is there. */
@Injectable()
export class Discovery {
  constructor(
    @Inject(CommandExecutor) executor: CommandExecutor,
    @Inject(Services) private readonly services: Services,
    @Inject(ServiceLogger) private readonly logger: ServiceLogger,
  ) {
    executor.follow('getAgent', async (command, reply) => {
      const [agent] = await this.withPresence(command, [(await reply).agent]);
      return { ...agent, agent };
    });
    executor.follow('listAgents', async (command, reply) => {
      const page = await reply;
      return { ...page, agents: await this.withPresence(command, page.agents) };
    });
  }

  private async withPresence({ caller }: Command, agents: AgentView[]): Promise<AgentView[]> {
    const asking = this.services
      .ask('whoWaits', { caller, input: agents.map(({ id }) => id) })
      .catch((err: unknown) => this.logger.warn({ err }, 'the router did not say who is waiting'));
    const waiting = new Set((await Promise.race([asking, pause(PATIENCE_MS)])) ?? []);
    const last_seen = iso(Date.now());
    return agents.map((agent) => (waiting.has(agent.id) ? { ...agent, last_seen } : agent));
  }
}
