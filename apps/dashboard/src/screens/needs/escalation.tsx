import type { ReactNode } from 'react';
import type { EscalationView, Urgency } from '#protocol';
import { call } from '../../bus/client';
import { useMe } from '../../bus/session';
import { words } from '../../ui/format';
import { Open, useAddress } from '../../ui/links';
import { Badge, Bullets, type Tone } from '../../ui/parts';
import { Prose, Text, Value } from '../../ui/text';
import { Answer } from './answer';
import { Card } from './card';

const TONES: Record<Urgency, Tone> = { critical: 'bad', high: 'warn', medium: 'accent', low: 'plain' };
const SHOWN_FIELDS = ['reason', 'question', 'task_id', 'options', 'blocking', 'urgency'];

export function Escalation({ escalation }: { escalation: EscalationView }): ReactNode {
  const { id, from, raised_by, reason, question, options, urgency, blocking, task_id, escalation_path } =
    escalation;
  const me = useMe();
  const [, change] = useAddress();
  const contract =
    raised_by === 'bus' ? (escalation.escalation.contract_id as string | undefined) : undefined;
  const more = contract
    ? []
    : Object.entries(escalation.escalation).filter(([field]) => !SHOWN_FIELDS.includes(field));
  const badges = (
    <>
      <Badge tone={TONES[urgency]}>{urgency}</Badge>
      {blocking && <Badge>blocking</Badge>}
      {escalation_path && (
        <button
          className="badge plain"
          title="Show only this path"
          onClick={() => change({ path: escalation_path })}
        >
          <Text>{escalation_path}</Text>
        </button>
      )}
    </>
  );
  return (
    <Card tone={TONES[urgency]} badges={badges} from={from} task={task_id} at={escalation.created_at}>
      <div>
        <div className="question">
          <Prose>{question}</Prose>
        </div>
        <div className="muted">
          <Prose>{raised_by === 'bus' ? `Raised by the bus: ${words(reason)}` : reason}</Prose>
        </div>
      </div>
      {contract && (
        <p className="fine">
          <Open panel="contract" id={contract}>
            See the contract
          </Open>
        </p>
      )}
      {more.length > 0 && (
        <details>
          <summary>Details</summary>
          <Value of={Object.fromEntries(more)} />
        </details>
      )}
      {escalation.status !== 'open' ? (
        <Prose>
          {escalation.answer === null
            ? 'It needs no answer any more.'
            : `${escalation.answered_by} answered: ${escalation.answer}`}
        </Prose>
      ) : me.role === 'human' ? (
        <Answer options={options} send={(answer) => call('answerEscalation', { id, answer })} />
      ) : (
        options.length > 0 && <Bullets items={options} />
      )}
    </Card>
  );
}
