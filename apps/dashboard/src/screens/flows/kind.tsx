import type { ReactNode } from 'react';
import type { MessageType } from '#protocol';
import { words } from '../../ui/format';
import { Badge, type Tone } from '../../ui/parts';

export const KINDS: Record<MessageType | 'refusal', [label: string, tone: Tone]> = {
  task_delegation: ['delegation', 'accent'],
  task_response: ['response', 'good'],
  task_cancel: ['cancel', 'warn'],
  message: ['message', 'plain'],
  context_broadcast: ['broadcast', 'plain'],
  conflict_arbitration: ['conflict', 'warn'],
  conflict_resolution: ['ruling', 'good'],
  human_escalation: ['escalation', 'warn'],
  notice: ['notice', 'plain'],
  refusal: ['refusal', 'bad'],
};

export function Kind({ kind }: { kind: string }): ReactNode {
  const [label, tone] = KINDS[kind as MessageType] ?? [words(kind), 'plain'];
  return <Badge tone={tone}>{label}</Badge>;
}
