/**
 * All that a decider knows of the settings. A key, a password or a server's address does not belong here.
 * libs/service reads them from the environment, and docs/settings.md explains each.
 */
export interface RuleSettings {
  readonly hasWebhook: boolean;
  readonly publicUrl?: string;
  readonly publicNatsUrl?: string;
  readonly auditOrigin?: string;
  readonly requireSignatures: boolean;

  readonly rateLimit: number;
  readonly dailyBytes: number;
  readonly inboxLimit: number;
  readonly dropBoxLimit: number;
  readonly ackTimeoutMs: number;
  readonly maxAttempts: number;
  readonly messageTtlMs: number;

  readonly idleMs: number;
  readonly maxOpenChildren: number;
  readonly replyHops: number;
  readonly chainHops: number;
  readonly maxTreeTasks: number;
  readonly scopeReviewer?: string;
  readonly scopeReviewMs: number;
  readonly conflictMs: number;

  readonly contractWriteLimit: number;
  readonly contractBytes: number;
  readonly contractMemory: number;
  readonly contractQuestionLimit: number;
  readonly contractOpenQuestions: number;
  readonly approvalAnswerMs: number;
  readonly approvalUseMs: number;

  readonly artifactBytes: number;
  readonly artifactQuotaBytes: number;
}
