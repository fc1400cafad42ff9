/* eslint-disable @typescript-eslint/explicit-module-boundary-types -- the type of the table covers each row */
import { type Alteration, append, drop, given, maybeGiven, push, rewrite } from './edits';

const LONGER_THAN_A_RUN_MS = 900_000;

/** Of what the log keeps about A2A calls, artifacts, pushes and trims. */
export const BROKEN_RECORDS: Alteration[] = [
  [
    'an A2A message that made two tasks',
    'accepted-twice',
    'A2A',
    (h) => (h.a2aCalls[0]!.answers[1]!.task = 'x'),
  ],
  ['an A2A task that the log lacks', 'log-incomplete', 'A2A', (h) => (h.a2aCalls[0]!.messageId = 'x')],
  ['an A2A answer with no result', 'wrong-outcome', 'A2A', (h) => delete h.a2aCalls[0]!.answers[0]!.text],
  [
    'an artifact that the log lacks',
    'log-incomplete',
    'artifact',
    (h) => drop(h, { type: 'artifact.stored', sha256: h.uploads[0]!.sha256 }),
  ],
  ['an artifact that is gone', 'lost', 'artifact', (h) => h.uploads[0]!.downloads.pop()],
  ['an artifact with other bytes', 'artifact-changed', '', (h) => h.uploads[0]!.downloads.push('x')],
  [
    'a push under a lease that the log lacks',
    'push-unrecorded',
    '',
    (h) => {
      append(h, given('p', 'one', { socket: true, lease: 'one', attempt: 1 }));
      h.pushes.push(push('two'));
    },
  ],
  [
    'a push with another attempt than the log has',
    'push-unrecorded',
    '',
    (h) => {
      append(h, given('p', 'one', { socket: true, lease: 'one', attempt: 2 }));
      h.pushes.push(push('one'));
    },
  ],
  [
    'a repeat that is logged as the first attempt',
    'repeat-unmarked',
    'logged',
    (h) => append(h, maybeGiven, given('p', 'one', { attempt: 1 })),
  ],
  [
    'a repeat that came as the first attempt',
    'repeat-unmarked',
    'came again',
    (h) => {
      append(h, maybeGiven);
      h.pushes.push(push('one'), push('two'));
    },
  ],
  [
    'a trim of an open task',
    'trimmed-unduly',
    'The task bookmark-1 ',
    (h) => rewrite(h, { type: 'task.closed', task_id: 'bookmark-1' }, 'task.closed', 'x'),
  ],
  [
    'a trim of unread mail',
    'trimmed-unduly',
    'The message',
    (h) => rewrite(h, { type: 'message.acked' }, 'message.acked', 'x'),
  ],
  [
    'a trim within the limit',
    'trimmed-unduly',
    'within the limit',
    (h) => (h.audit.retentionMs = LONGER_THAN_A_RUN_MS),
  ],
  [
    'a run with no trim',
    'not-trimmed',
    'No trim',
    (h) => (h.audit.lines = h.audit.lines.filter((line) => !line.includes('"log.trimmed"'))),
  ],
  [
    'a task that was gone before its trim',
    'wrong-answer',
    'bookmark-1 ',
    (h) => h.notFound.push({ task: 'bookmark-1', at: '1999' }),
  ],
  [
    'a task that was gone with no trim',
    'wrong-answer',
    'no trim',
    (h) => h.notFound.push({ task: h.planned.at(-1)!.id, at: '9999' }),
  ],
];
