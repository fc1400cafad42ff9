/* eslint-disable @typescript-eslint/explicit-module-boundary-types -- the type of the table covers each row */
import type { Rule } from '../checker';
import { type LogRecord, recordsOf } from '../checker/log';
import type { History } from '../history';
import { accepted, completed, drop, lose, repeat, rewrite } from './edits';

/** Of mail, tasks, approvals, erasure and the audit log. */
export const BROKEN_PROMISES: [name: string, rule: Rule, alter: (h: History) => unknown][] = [
  ['an accepted message that never came', 'lost', (h) => lose(h, accepted(h))],
  [
    'drop-box mail that never came',
    'lost',
    (h) =>
      lose(
        h,
        h.sent.find(({ outcome }) => outcome === 'stored')!,
      ),
  ],
  [
    'delegations that never came',
    'lost',
    (h) => (h.taskMail = h.taskMail.filter(({ type }) => type !== 'task_delegation')),
  ],
  [
    'a result that never came',
    'lost',
    (h) => (h.taskMail = h.taskMail.filter(({ ref }) => ref !== completed(h).refs[1])),
  ],
  ['a refused result that was kept', 'refused-but-kept', (h) => completed(h).refs.pop()],
  ['mail out of order', 'reordered', (h) => h.arrivals.reverse()],
  [
    'a refused message that came',
    'refused-but-kept',
    (h) => {
      const { sender, to, mark } = h.sent.find(({ outcome }) => outcome === 'refused')!;
      h.arrivals.push({ sender, recipient: to, mark, ref: 'x' });
    },
  ],
  ['one message under two refs', 'accepted-twice', (h) => h.arrivals.push({ ...h.arrivals[0]!, ref: 'x' })],
  ['mail that no one sent', 'invented', (h) => h.arrivals.push({ ...h.arrivals[0]!, mark: 'x' })],
  ['mail for someone else', 'invented', (h) => h.arrivals.push({ ...h.arrivals[0]!, recipient: 'x' })],
  [
    'mail that came back after its ack',
    'back-after-ack',
    (h) => h.arrivals.unshift({ ...h.arrivals[0]!, acked: true }),
  ],
  ['a cancel accepted beside a result', 'closed-twice', (h) => completed(h).closes.push('cancelled')],
  [
    'a cancel heard beside a result',
    'closed-twice',
    (h) => h.taskMail.push({ task: completed(h).id, type: 'task_cancel', ref: 'x' }),
  ],
  [
    'two closes in the log',
    'closed-twice',
    (h) => repeat(h, { type: 'task.closed', task_id: completed(h).id }),
  ],
  [
    'two finalizes in the log',
    'closed-twice',
    (h) => repeat(h, { type: 'contract.finalized', contract_id: completed(h).contract }),
  ],
  ['a task that reads as open again', 'close-forgotten', (h) => (completed(h).final!.status = 'pending')],
  ['a lost contract write', 'evidence-lost', (h) => completed(h).final!.findings.pop()],
  [
    'a contract write made twice',
    'accepted-twice',
    (h) => completed(h).final!.findings.push(completed(h).findings[0]!),
  ],
  [
    'a text that outlived its erasure',
    'not-erased',
    (h) => rewrite(h, { kind: 'task_delegation', from: 'lead' }, 'Ship it', h.erasures[0]!.secret),
  ],
  [
    'a body that no one erased',
    'erased-unduly',
    (h) => rewrite(h, { kind: 'task_delegation' }, /,"salt":.*/, ',"erased":true}'),
  ],
  ['a command granted twice', 'reserved-twice', (h) => h.grants.push(h.grants[0]!)],
  ['a command reserved twice in the log', 'reserved-twice', (h) => repeat(h, { type: 'approval.reserved' })],
  [
    'a command granted unsigned',
    'reserved-unduly',
    (h) =>
      rewrite(h, { type: 'approval.approved', approval_id: h.grants[0]!.approval }, 'approved', 'expired'),
  ],
  [
    'a command granted after its task closed',
    'reserved-unduly',
    (h) => rewrite(h, { type: 'task.closed', task_id: h.grants[0]!.task }, /"index":\d+/, '"index":0'),
  ],
  [
    'a result that the log lacks',
    'log-incomplete',
    (h) => rewrite(h, { type: 'message.accepted', ref: completed(h).refs[1] }, 'message.accepted', 'x'),
  ],
  ['a completed task with no finalize', 'log-incomplete', (h) => (completed(h).contract = 'x')],
  ['a grant that the log lacks', 'log-incomplete', (h) => h.grants.push({ ...h.grants[0]!, command: 9 })],
  [
    'a message that the log lacks',
    'log-incomplete',
    (h) => drop(h, { type: 'message.accepted', ref: accepted(h).ref }),
  ],
  [
    'a changed body',
    'log-invalid',
    (h) => rewrite(h, { kind: 'task_delegation', from: 'lead' }, 'Ship it', 'Sink it'),
  ],
  [
    'a changed record',
    'log-invalid',
    (h) => rewrite(h, { type: 'task.closed' }, /"at":"\d{4}/, '"at":"1999'),
  ],
  ['a rewritten past', 'log-forked', (h) => rewrite(h, { index: 0 }, /"at":"\d{4}/, '"at":"1999')],
  [
    'a log cut back to one of its own checkpoints',
    'log-forked',
    (h) => {
      const { size, note } = recordsOf(h.audit.lines).find(
        ({ type }) => type === 'audit.checkpoint',
      ) as LogRecord & { size: number };
      h.audit.lines.splice(size, Infinity, JSON.stringify({ checkpoint: note }));
    },
  ],
  ["another key's log", 'log-invalid', (h) => (h.audit.key = h.publicKeys.worker!)],
  [
    "a message that is not its sender's",
    'log-invalid',
    (h) => (h.publicKeys['http-signed'] = h.publicKeys.worker!),
  ],
  ['an answer that no fault excuses', 'wrong-answer', (h) => h.unexpectedErrors.push('NOT_FOUND')],
];
