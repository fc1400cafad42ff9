import { elapse, START } from '#testing';
import { ack, cancel, contract, delegate, given, respond, SILENCE } from '../testing/team';

const task = (id: string, more?: object) => delegate(id, 'lead', 'dev', more);
const dueIn = (ms: number) => ({ deadline: new Date(START + ms).toISOString() });

describe('reputation', () => {
  const { bus } = given(
    ...['a', 'b', 'c', 'd'].map((id) => task(id)),
    task('e', dueIn(2000)),
    elapse(1000),
    ack('dev'),
    contract('verified', 'a', { by: 'judge', result: 'fail' }),
    contract('verified', 'a', { by: 'judge', result: 'pass' }),
    respond('a', 'dev', 'completed'),
    respond('b', 'dev', 'completed'),
    respond('c', 'dev', 'failed'),
    respond('d', 'dev', 'rejected'),
    elapse(SILENCE),
    cancel('e', 'lead'),
  );

  it('weighs 3.5 good against 5.5 bad, and traces each to its event', async () => {
    const { reputation, ledger } = await bus.query('dev', 'getReputation', { id: 'dev' });
    expect(reputation).toEqual({
      score: 0.409,
      completed: 2,
      failed: 1,
      rejected: 1,
      overdue: 1,
      cut: 1,
      verification_passed: 1,
      verification_failed: 1,
      disputed: 0,
      average_pickup_ms: 1000,
    });
    expect(ledger.map(({ entry, task_id }) => `${entry} ${task_id}`)).toEqual([
      'cut e',
      'overdue e',
      'rejected d',
      'failed c',
      'completed b',
      'completed a',
      'verification_passed a',
      'verification_failed a',
    ]);
  });

  it('names no task to someone who may not see it', async () => {
    const { ledger } = await bus.query('writer', 'getReputation', { id: 'dev' });
    expect(ledger.map(({ task_id }) => task_id)).toEqual(Array(8).fill(null));
  });

  it('feeds the metrics, and leaves trust alone', async () => {
    expect(await bus.query('lead', 'getAgentMetrics', { id: 'dev' })).toEqual({
      messages_sent: 4,
      messages_received: 7,
      tasks_delegated: 0,
      tasks_completed: 2,
      average_response_ms: 1000,
      error_rate: 0.5,
    });
    expect(await bus.query('lead', 'getAgent', { id: 'dev' })).toMatchObject({ trust_level: 4 });
  });

  it('holds neither a cancel nor a deadline that had already passed against anyone', async () => {
    const story = given(task('a', dueIn(-1)), elapse(0), cancel('a', 'lead'));
    expect(await story.bus.query('dev', 'getReputation', { id: 'dev' })).toMatchObject({
      reputation: { score: null },
      ledger: [],
    });
  });
});
