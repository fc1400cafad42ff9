import type { PolicyState } from '../state';

export function* holds(state: PolicyState): Generator<[kind: string, position: number | undefined]> {
  for (const { position, ending } of state.tasks.values()) {
    yield ['task', position];
    yield ['task', ending?.request];
  }
  for (const { response } of state.dependencies.values()) yield ['task', response];
  for (const { position } of state.escalations.values()) yield ['escalation', position];
  for (const { position } of state.conflicts.values()) yield ['conflict', position];
  for (const { position } of state.announcements.values()) yield ['webhook', position];
  for (const { position } of [...state.pauses.values(), ...state.treePauses.values()])
    yield ['pause', position];
  for (const { start } of state.erasures.values()) yield ['erasure', start];
}
