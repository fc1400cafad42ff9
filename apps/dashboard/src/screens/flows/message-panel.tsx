import type { ReactNode } from 'react';
import type { MailStatus } from '#protocol';
import { useLive } from '../../bus/live';
import type { PanelProps } from '../../shell/shell';
import { Dialog } from '../../ui/dialog';
import { words } from '../../ui/format';
import { Party, TaskLink } from '../../ui/links';
import { Badge, Facts, Loaded, Section, type Tone } from '../../ui/parts';
import { Ago } from '../../ui/time';
import { useFirst, Value } from '../../ui/value';
import { EraseButton } from '../delegations/task-actions';
import { Kind } from './kind';

const TONES: Record<MailStatus, Tone> = {
  queued: 'plain',
  delivered: 'accent',
  acked: 'good',
  dead_lettered: 'bad',
  expired: 'warn',
  withdrawn: 'plain',
};

export function MessagePanel({ id, onClose }: PanelProps): ReactNode {
  const query = useLive(
    'getMessage',
    { ref: id },
    { topics: ['messages', 'dead_letters'], minIntervalMs: 3000 },
  );
  const [shown, more] = useFirst(query.data?.recipients ?? []);
  return (
    <Dialog drawer title="Message" onClose={onClose}>
      <Loaded query={query}>
        {({ message, accepted_at, recipients }) => {
          const task =
            message.type === 'task_delegation' ? message.task.id : 'task_id' in message && message.task_id;
          return (
            <>
              <Facts
                of={{
                  Kind: <Kind kind={message.type} />,
                  From: <Party id={message.from} />,
                  Accepted: <Ago at={accepted_at} />,
                  Task: task && <TaskLink id={task} />,
                }}
              />
              {recipients.length > 0 && (
                <Section title="Recipients">
                  <ul className="chips">
                    {shown.map(({ agent, status }) => (
                      <li key={agent}>
                        <Party id={agent} /> <Badge tone={TONES[status]}>{words(status)}</Badge>
                      </li>
                    ))}
                  </ul>
                  {more}
                </Section>
              )}
              <Section title="Content">
                <Value of={message} />
              </Section>
              <div className="actions">
                <EraseButton of={{ ref: id }} />
              </div>
            </>
          );
        }}
      </Loaded>
    </Dialog>
  );
}
