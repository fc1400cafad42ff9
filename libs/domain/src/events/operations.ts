/**
 * The last event of a log that was restored from a backup. Whatever happened after the backup is unknown, so
 * earlier events cannot prove that a once-only action has not been done. It is written to policy's subject,
 * which every service reads.
 */
export interface LogRestored {
  type: 'log.restored';
  /** When the backup was taken. */
  backup_at: string;
  /** Of the backup's content, as `remit backup` printed it. */
  backup_sha256: string;
  /** The events that came back. A checkpoint of more than this many is of a history that was lost. */
  records: number;
  previous_log_id: string;
  log_id: string;
}
