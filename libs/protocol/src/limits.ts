/** Limits that clients need to know and that no setting changes. */
export const LIMITS = {
  /** Bytes in one message or request body. */
  bodyBytes: 512 * 1024,
  /** Levels of JSON nesting. */
  nesting: 64,
  /** Characters in a message, task or channel id. */
  idLength: 200,
  /** Tasks in one `depends_on`. */
  dependencies: 1000,
  /** The most that `task.retries` may be. */
  retries: 20,
  /** Calls in one WebSocket `batch` frame. */
  batchCalls: 256,
  /** Bytes in one WebSocket frame. */
  frameBytes: 2 * 1024 * 1024,
  /** Receipts in one ack, nack or extend, and messages in one receive. */
  receipts: 1024,
  /** Rows in one page of a list. */
  page: 1000,
  /** Bytes of messages in one page or one receive, which the first message alone may pass. */
  pageBytes: 2 * 1024 * 1024,
  /** Seconds that a receive may wait. */
  waitSeconds: 60,
  /** The `max_payload` that NATS must allow, for a batch of events or a page. */
  natsPayloadBytes: 8 * 1024 * 1024,
} as const;
