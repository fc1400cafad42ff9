import type { ReactNode } from 'react';
import type { EscalationView, Urgency } from '#protocol';
import { call } from '../../bus/client';
import { useLive } from '../../bus/live';
import { useMe } from '../../bus/session';
import { writeOnce } from '../../bus/writes';
import { changeAddress } from '../../ui/address';
import { words } from '../../ui/format';
import { Open } from '../../ui/links';
import { Badge, Bullets, type Tone } from '../../ui/parts';
import type { SteadyItem } from '../../ui/steady-list';
import { Prose, Text } from '../../ui/text';
import { Citations, Value } from '../../ui/value';
import { Answer } from './answer';
import { Card, NO_LONGER_WAITING } from './card';

export const URGENCY_TONES: Record<Urgency, Tone> = {
  critical: 'bad',
  high: 'warn',
  medium: 'accent',
  low: 'plain',
};
const SHOWN_FIELDS = ['reason', 'question', 'task_id', 'options', 'blocking', 'urgency'];

/** The bus asks these for a worker, which reads the answer itself. */
const READ_BY_WORKER = ['needs_input', 'blocked'];

/** The work's own card asks for the verdict. An answer to this would only send the work back. */
export const asksForVerdict = ({ raised_by, reason }: EscalationView): boolean =>
  raised_by === 'bus' && reason === 'needs_verification';

function outcomeOf({ status, answer, answered_by }: EscalationView): string | undefined {
  if (status === 'open') return undefined;
  return answer === null ? 'It needs no answer any more.' : `${answered_by} answered: ${answer}`;
}

export function Escalation({
  escalation,
  gone = false,
}: {
  escalation: EscalationView;
  gone?: boolean;
}): ReactNode {
  const { id, from, raised_by, reason, question, options, urgency, blocking, task_id, escalation_path } =
    escalation;
  const me = useMe();
  const latest = useLive('getEscalation', { id }, { topics: [], enabled: gone }).data;
  const contract =
    raised_by === 'bus' ? (escalation.escalation.contract_id as string | undefined) : undefined;
  const more = contract
    ? []
    : Object.entries(escalation.escalation).filter(([field]) => !SHOWN_FIELDS.includes(field));
  const send = (answer: string): Promise<unknown> =>
    writeOnce<unknown>(
      () => call('answerEscalation', { id, answer }),
      () => call('getEscalation', { id }).then((now) => now.answered_by === me.id && now.answer === answer),
    );
  return (
    <Card
      tone={URGENCY_TONES[urgency]}
      badges={
        <>
          <Badge tone={URGENCY_TONES[urgency]}>{urgency}</Badge>
          {blocking && <Badge>blocking</Badge>}
          {escalation_path && (
            <button
              className="badge plain"
              title="Show only this path"
              onClick={() => changeAddress({ path: escalation_path })}
            >
              <Text>{escalation_path}</Text>
            </button>
          )}
        </>
      }
      from={from}
      task={task_id}
      at={escalation.created_at}
      outcome={outcomeOf(escalation) ?? (gone && ((latest && outcomeOf(latest)) ?? NO_LONGER_WAITING))}
      controls={
        me.role === 'human' ? (
          <Answer
            draft={id}
            options={options}
            optionsOnly={raised_by === 'bus' && options.length > 0 && !READ_BY_WORKER.includes(reason)}
            send={send}
          />
        ) : (
          options.length > 0 && <Bullets items={options} />
        )
      }
    >
      <div>
        <div className="question">
          <Prose>{question}</Prose>
        </div>
        <div className="muted">
          <Prose>{raised_by === 'bus' ? `Raised by the bus: ${words(reason)}` : reason}</Prose>
        </div>
      </div>
      <Citations text={`${question} ${reason}`} />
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
    </Card>
  );
}

export const escalationItem = (escalation: EscalationView): SteadyItem => ({
  key: `escalation ${escalation.id}`,
  render: (gone) => <Escalation escalation={escalation} gone={gone} />,
});
