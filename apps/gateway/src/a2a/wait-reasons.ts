import type { TaskView } from '#protocol';

/** A2A has no state for a task that is held up, so its status message says why. */

const REASONS: Record<string, (task: TaskView) => string> = {
  scope_review: () => 'Waiting for a review of its scope.',
  not_before: ({ not_before }) => `Scheduled for ${not_before}.`,
  retry: ({ not_before }) => `It will be tried again at ${not_before}.`,
  pause: () => 'Paused until a human resumes it.',
  budget: () => 'Its budget is spent. Waiting for a human to raise it.',
  dead_letter: () => 'It could not be delivered. Waiting for someone to replay it.',
  NEEDS_VERIFICATION: ({ verifier, from }) =>
    `The work is done. Waiting for ${verifier ?? from} to verify it.`,
};

export function explainWait(task: TaskView): string {
  const sentences = task.waiting_for.map((reason) =>
    reason.startsWith('dependency:')
      ? 'Waiting for the tasks that it depends on.'
      : (REASONS[reason]?.(task) ?? "Waiting for a human's decision."),
  );
  return [...new Set(sentences)].join(' ');
}
