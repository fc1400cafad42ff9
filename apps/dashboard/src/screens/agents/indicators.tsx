import { KeyRound } from 'lucide-react';
import type { ReactNode } from 'react';
import type { AgentView } from '#protocol';
import { Badge } from '../../ui/parts';

export const TRUST_LEVELS = [
  'cannot delegate',
  'cannot delegate',
  'delegates 1 level down',
  'delegates 2 levels down',
  'delegates 3 levels down',
];

export function Trust({ level }: { level: number }): ReactNode {
  return (
    <span className="trust" title={`Trust ${level}: ${TRUST_LEVELS[level]}`}>
      {[1, 2, 3, 4].map((step) => (
        <i key={step} className={step <= level ? 'on' : ''} />
      ))}
      {level}
    </span>
  );
}

export function Score({ score }: { score: number | null }): ReactNode {
  if (score === null) return <span className="muted">no record</span>;
  return (
    <span className="score">
      <meter aria-hidden value={score} low={0.5} optimum={1} /> {Math.round(score * 100)}%
    </span>
  );
}

export function AgentBadges({ agent }: { agent: AgentView }): ReactNode {
  return (
    <>
      {agent.public_key && (
        <KeyRound className="muted" role="img" aria-hidden={false} aria-label="Signs with a key" />
      )}
      {agent.role !== 'agent' && <Badge tone="accent">{agent.role}</Badge>}
      {agent.team && <Badge>{agent.team}</Badge>}
      {agent.revoked ? (
        <Badge tone="bad">revoked</Badge>
      ) : (
        agent.disabled && <Badge tone="warn">disabled</Badge>
      )}
    </>
  );
}
