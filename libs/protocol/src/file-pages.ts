/**
 * A page of an export or a bundle can come over HTTP as its lines alone, with its other fields in headers.
 * Wrapping the lines in JSON and unwrapping them costs more than making them.
 */
export const FILE_PAGE = {
  operations: ['exportAudit', 'proveAudit'],
  /** What the request must have as `Accept`. */
  type: 'application/jsonl',
  /** The last page has no `next`. */
  headers: { done: 'remit-done', total: 'remit-total', next: 'remit-next' },
} as const;

export type FileOperation = (typeof FILE_PAGE.operations)[number];
