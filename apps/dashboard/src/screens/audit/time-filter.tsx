import type { ReactNode } from 'react';
import { changeAddress, useAddress } from '../../ui/address';

type Edge = 'since' | 'until';

const MINUTE_MS = 60_000;
const WHOLE_DAY = { since: '00:00', until: '23:59' };

/** The instant that an address means. A day or a minute counts whole, and a time with no zone is local. */
export function instantOf(edge: Edge, text: string | undefined): string | undefined {
  if (!text) return undefined;
  const time = text.includes('T') ? text : `${text}T${WHOLE_DAY[edge]}`;
  const at = Date.parse(time);
  if (Number.isNaN(at)) return undefined;
  const hasSeconds = /T\d\d:\d\d:/.test(time);
  return new Date(edge === 'until' && !hasSeconds ? at + MINUTE_MS - 1 : at).toISOString();
}

/** The local day and minute, as the two inputs take them. */
function localParts(instant: string): string[] {
  const at = new Date(instant);
  return new Date(at.getTime() - at.getTimezoneOffset() * MINUTE_MS).toISOString().slice(0, 16).split('T');
}

/** A day and an optional time, in the viewer's zone. The address has them in UTC, so a link means the same to all. */
export function TimeFilter({ edge }: { edge: Edge }): ReactNode {
  const instant = instantOf(edge, useAddress()[edge]);
  const [day = '', time = ''] = instant ? localParts(instant) : [];
  const choose = (day: string, time: string): void =>
    changeAddress({ [edge]: instantOf(edge, day && `${day}T${time || WHOLE_DAY[edge]}`) }, { typed: true });
  return (
    <span className="row muted time-filter">
      {edge}
      <input
        type="date"
        aria-label={`${edge} day`}
        max="9999-12-31"
        value={day}
        onChange={({ target }) => choose(target.value, time)}
      />
      {day && (
        <input
          type="time"
          aria-label={`${edge} time`}
          value={time}
          onChange={({ target }) => choose(day, target.value)}
        />
      )}
    </span>
  );
}
