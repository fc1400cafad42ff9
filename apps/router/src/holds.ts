import { Fifo } from '#util';
import type { RouterState } from './state';

/** The messages that retention must keep. */
export function* holds({ lanes, deadLetters }: RouterState): Generator<[kind: string, position: number]> {
  for (const { tried, queues } of lanes.values()) {
    for (const { mail } of tried) yield ['mail', mail.position];
    for (const queue of queues)
      for (let i = 0, mail; (mail = Fifo.at(queue, i)); i++) yield ['mail', mail.position];
  }
  for (const { mail } of deadLetters.values()) yield ['dead_letter', mail.position];
}
