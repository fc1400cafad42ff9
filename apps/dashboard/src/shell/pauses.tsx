import { CirclePause, Pause, Play } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import type { AgentView, PauseView } from '#protocol';
import { call } from '../bus/client';
import { useLive } from '../bus/live';
import { isOverseer, readsBodies, useMe } from '../bus/session';
import { writeOnce } from '../bus/writes';
import { Dialog } from '../ui/dialog';
import { FormButton } from '../ui/form-dialog';
import { plural } from '../ui/format';
import { Field } from '../ui/forms';
import { Text } from '../ui/text';
import { Ago } from '../ui/time';
import { useFirst } from '../ui/value';

/** With no field, the viewer's team, or else the whole bus. */
interface Target {
  agent?: string;
  task_id?: string;
  team?: string;
}

const targetOf = ({ agent, task_id, team }: PauseView): Target => ({
  agent: agent ?? undefined,
  task_id: task_id ?? undefined,
  team: team ?? undefined,
});
const nameOf = ({ agent, task_id, team }: Target): string =>
  agent ?? (task_id ? `the task ${task_id}` : team ? `the team ${team}` : 'all work');

function usePauses(): PauseView[] {
  const me = useMe();
  return (
    useLive('listPauses', {}, { topics: ['pauses'], enabled: isOverseer(me) && readsBodies(me) }).data
      ?.pauses ?? []
  );
}

/** Pauses the target, or resumes it if it is paused. For humans and admins. */
export function PauseButton(asked: Target): ReactNode {
  const { role, team } = useMe();
  const target = (asked.agent ?? asked.task_id ?? asked.team) ? asked : { team: team ?? undefined };
  const name = nameOf(target);
  const paused = usePauses().some((pause) => pause.cause === 'pause' && nameOf(targetOf(pause)) === name);
  const [operation, verb, Icon] = paused
    ? (['resume', 'Resume', Play] as const)
    : (['pause', 'Pause', Pause] as const);
  if (role !== 'human' && role !== 'admin') return null;
  return (
    <FormButton
      // If someone else gets there first, an open form closes and does not turn into its opposite.
      key={operation}
      label={
        <>
          <Icon aria-hidden /> {verb}
          {(target.agent ?? target.task_id) ? '' : target.team ? ' team' : ' all'}
        </>
      }
      title={`${verb} ${name}?`}
      submit={`${verb} now`}
      danger={!paused}
      act={async (field) => {
        await writeOnce(() => call(operation, { ...target, reason: field('reason') }));
        return `${verb}d ${name}`;
      }}
    >
      <p className="muted">
        {paused
          ? 'Its tasks go on from where they stopped.'
          : 'No task starts, and running ones are told to hold. Nothing is lost.'}
      </p>
      <Field label="Reason" hint="optional">
        <input name="reason" maxLength={2000} autoComplete="off" />
      </Field>
    </FormButton>
  );
}

/** A budget is lifted by its question, and a pause of the whole bus by no one in a team. */
const mayLift = (me: AgentView, { cause, agent, task_id, team }: PauseView): boolean =>
  cause === 'pause' && (me.team === null || (agent ?? task_id ?? team) !== null);

function describe(pause: PauseView): string {
  const name = nameOf(targetOf(pause));
  if (pause.cause === 'budget') return `${name} is over its budget. Its question is under Needs you.`;
  return `${pause.by} paused ${name}${pause.reason ? `: ${pause.reason}` : '.'}`;
}

function PauseList({ all, onClose }: { all: PauseView[]; onClose: () => void }): ReactNode {
  const me = useMe();
  const [pauses, more] = useFirst(all);
  return (
    <Dialog title="Pauses" onClose={onClose}>
      {pauses.map((pause) => (
        <div key={`${pause.cause} ${nameOf(targetOf(pause))}`} className="actions spread">
          <p>
            <Text>{describe(pause)}</Text>{' '}
            <span className="muted">
              <Ago at={pause.paused_at} />
            </span>
          </p>
          {mayLift(me, pause) && <PauseButton {...targetOf(pause)} />}
        </div>
      ))}
      {more}
    </Dialog>
  );
}

export function PauseBanner(): ReactNode {
  const me = useMe();
  const pauses = usePauses();
  const [listing, setListing] = useState(false);
  const [first] = pauses;
  if (!first && listing) setListing(false);
  if (!first) return null;
  return (
    <div role="status" className="banner paused">
      <CirclePause aria-hidden />
      <p className="one-line">
        <strong>Paused.</strong> <Text>{describe(first)}</Text>
      </p>
      {pauses.length === 1 && mayLift(me, first) ? (
        <PauseButton {...targetOf(first)} />
      ) : (
        <button onClick={() => setListing(true)}>See {plural(pauses.length, 'pause')}</button>
      )}
      {listing && <PauseList all={pauses} onClose={() => setListing(false)} />}
    </div>
  );
}
