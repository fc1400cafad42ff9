import type { Store, Table } from '#event-store';
import type { Evolutions } from './decider-types';
import type { PushAheadScope } from './events';

/**
 * A socket that is its agent's only instance, and has room for more, is pushed its next mail about tasks before
 * the record of that delivery is committed. The log says beforehand which sockets those are. So policy knows which
 * tasks an agent may have in hand, and a router that takes over knows which mail may have gone out.
 */

export interface PushAhead {
  agent: string;
  instance: string;
  scope: PushAheadScope;
}

export interface WithPushAhead {
  /** By agent. */
  pushAhead: Table<PushAhead>;
}

export const pushAheadTable = (store: Store): Table<PushAhead> => store.table('pushAhead');

function stop({ pushAhead }: WithPushAhead, { agent }: { agent: string }): void {
  if (pushAhead.has(agent)) pushAhead.delete(agent);
}

export const pushAheadEvolutions: Evolutions<WithPushAhead> = {
  'message.delivered': (state, event) => {
    const { agent, instance, push_ahead: scope } = event;
    if (!scope) return stop(state, event);
    const old = state.pushAhead.get(agent);
    if (old?.instance !== instance || old.scope !== scope)
      state.pushAhead.set(agent, { agent, instance, scope });
  },
  'agent.push_ahead_stopped': stop,
};
