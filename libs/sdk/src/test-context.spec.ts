import { createTestContext } from './test-context';
import type { TaskHandler } from './types';

const release: TaskHandler = async (task, { contract, delegate, ask, progress }) => {
  const build = await delegate('builder', { description: task.description });
  if (build.status !== 'completed') return build.result;
  await progress('built');
  void contract.add('key_outputs', await ask('Today?'));
  const { passed } = await contract.check(['npm', 'test'], { expect: /3 passed/ });
  await contract.runApproved(await contract.requestApproval({ commands: ['git push'], rationale: 'Ship' }));
  void contract.phase('verifying');
  return { built: build.result, passed };
};
const script = {
  delegate: () => 'v2',
  answer: () => 'yes',
  approve: () => true,
  run: () => ({ output: '3 passed' }),
};

it('plays the other parties, and records what the handler did', async () => {
  const { run, recorded } = createTestContext({ ...script, task: { description: 'Release' } });
  expect(await run(release)).toEqual({ built: 'v2', passed: true });
  expect(recorded).toMatchObject({
    delegations: [{ to: 'builder', task: { description: 'Release' } }],
    questions: ['Today?'],
    commands: ['npm test', 'git push'],
    progress: ['built'],
  });
  expect([recorded.writes[0], recorded.writes.at(-1)]).toEqual([
    { field: 'evidence_report.key_outputs', value: 'yes' },
    { field: 'work_phase', value: 'verifying' },
  ]);
});

it('fails as the bus would, and names a part that the script lacks', async () => {
  const runWith = (changes) => createTestContext({ ...script, ...changes }).run(release);
  expect(await runWith({ delegate: () => Promise.reject(new Error('429')) })).toEqual({ error: '429' });
  await expect(runWith({ approve: () => false })).rejects.toMatchObject({ code: 'NOT_APPROVED' });
  await expect(runWith({ run: () => ({ exitCode: 1 }) })).rejects.toMatchObject({
    code: 'COMMAND_SET_FROZEN',
  });
  await expect(runWith({ answer: undefined })).rejects.toThrow('needs `answer`');
});

it('aborts the signal on cancel', () => {
  const { context, cancel } = createTestContext();
  cancel();
  expect(context.signal.reason.code).toBe('TASK_CLOSED');
});

it('plays dependencies, instructions and a pause, and records usage', async () => {
  const dependencies = [{ task_id: 'export', result: 7 }];
  const { run, recorded, steer, pause, resume } = createTestContext({
    dependencies,
    instructions: ['First'],
  });
  pause();
  const result = run(
    async ({ id }, { dependencies, instructions, pauseSignal, untilResumed, reportUsage }) => {
      const before = pauseSignal().aborted;
      setImmediate(() => (steer('Second'), resume()));
      await untilResumed();
      const told = (await instructions()).map(({ body }) => body);
      void reportUsage({ usd: 0.5 });
      return { id, dependencies, told, paused: [before, pauseSignal().aborted] };
    },
  );
  expect(await result).toEqual({
    id: 'test-task',
    dependencies,
    told: ['First', 'Second'],
    paused: [true, false],
  });
  expect(recorded.usage).toEqual([{ usd: 0.5 }]);
});
