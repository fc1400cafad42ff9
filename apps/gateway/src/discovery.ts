import { Inject, Injectable } from '@nestjs/common';
import { type Command, iso } from '#domain';
import { pause } from '#event-store';
import type { AgentView, Output } from '#protocol';
import { Runtime } from '#service';
import { Api } from './api';
import { Services } from './services';

/** A list of agents does not wait for a router that is away. */
const PATIENCE_MS = 500;

/** An agent that waits for mail leaves nothing in the log, so only the router knows that it is there. */
@Injectable()
export class Discovery {
  constructor(
    @Inject(Api) api: Api,
    @Inject(Services) private readonly services: Services,
    @Inject(Runtime) private readonly runtime: Runtime,
  ) {
    api.follow('getAgent', async (command, reply: Promise<Output<'getAgent'>>) => {
      const [agent] = await this.withPresence(command, [(await reply).agent]);
      return { ...agent, agent };
    });
    api.follow('listAgents', async (command, reply: Promise<Output<'listAgents'>>) => {
      const page = await reply;
      return { ...page, agents: await this.withPresence(command, page.agents) };
    });
  }

  private async withPresence({ caller }: Command, agents: AgentView[]): Promise<AgentView[]> {
    const asking = this.services
      .get('router')
      .ask<string[]>({ operation: 'whoWaits', caller, input: agents.map(({ id }) => id) })
      .catch((err: unknown) => this.runtime.logger.warn({ err }, 'the router did not say who is waiting'));
    const waiting = new Set((await Promise.race([asking, pause(PATIENCE_MS)])) ?? []);
    const last_seen = iso(Date.now());
    return agents.map((agent) => (waiting.has(agent.id) ? { ...agent, last_seen } : agent));
  }
}
