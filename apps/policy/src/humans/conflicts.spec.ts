import { elapse } from '#testing';
import { answer, given, mailOf, MINUTE, queueIn, send } from '../testing/team';

const request = (files_in_conflict = ['src/total.ts']) =>
  send('lead', {
    type: 'conflict_arbitration',
    to: 'judge',
    conflict: { change_a: { agent: 'dev' }, change_b: { agent: 'tester' }, files_in_conflict },
  });
const rule = (by: string, conflict_id = 'r1') =>
  send(by, { type: 'conflict_resolution', conflict_id, decision: 'change_a', rationale: 'It came first' });
const EVERYONE = ['lead', 'dev', 'tester'].map((id) => `${id}: conflict_resolution`);
const unresolved = [request(), elapse(60 * MINUTE)];

describe('conflicts', () => {
  it('go to the resolver', () =>
    expect(mailOf(given().when(request()).events)).toEqual(['judge: conflict_arbitration']));

  it.each(['judge', 'human'])('are ruled once by %s, and all parties hear it', (by) => {
    const story = given(request());
    expect(mailOf(story.when(rule(by)).events)).toEqual(EVERYONE);
    story.when(rule('human')).thenRefused('ALREADY_DECIDED', `${by} has already ruled change_a`);
    story.when(elapse(600 * MINUTE)).thenEvents();
  });

  it.each(['lead', 'dev', 'admin'])('take no ruling from %s', (by) =>
    given(request()).when(rule(by)).thenRefused('FORBIDDEN'),
  );

  it('must exist to be ruled on', () => given().when(rule('judge', 'r9')).thenRefused('NOT_FOUND'));

  it('go to the humans once, past the deadline', () => {
    const story = given(request());
    story.when(elapse(60 * MINUTE - 1)).thenEvents();
    story.when(elapse(600 * MINUTE)).thenTypes('escalation.opened');
  });

  it("take a human's answer as the ruling, and never guess at it", async () => {
    const story = given(...unresolved);
    story.when(answer('the second, I think')).thenRefused('INVALID_REQUEST');
    expect(mailOf(story.when(answer('change_b: it has tests')).events)).toEqual([
      'lead: escalation.answered',
      ...EVERYONE,
    ]);
    expect(await story.bus.query('dev', 'getConflict', { id: 'r1' })).toMatchObject({
      decision: 'change_b',
      resolved_by: 'human',
    });
  });

  it('leave the queue when the resolver rules late', async () =>
    expect(await queueIn(given(...unresolved, rule('judge')))).toEqual([]));

  it('are listed by file while open, for those they concern', async () => {
    const { bus } = given(request(), request(['./src/total.ts', 'b.ts']), request(['b.ts']), rule('judge'));
    const list = async (who: string) =>
      (await bus.query(who, 'listConflicts', { file: 'src\\total.ts' })).conflicts;
    expect(await list('dev')).toMatchObject([{ id: 'r2', files_in_conflict: ['src/total.ts', 'b.ts'] }]);
    expect(await list('writer')).toEqual([]);
  });
});
