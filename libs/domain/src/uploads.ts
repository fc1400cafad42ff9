/** What the gateway and policy say to each other to store an artifact. */

export interface Reservation {
  /** Where in the object store the bytes are to go. */
  object: string;
  bytes: number;
  /** What to tell a caller who sends more. */
  limit: string;
}

/** The bytes are all in the store. */
export interface CompletedUpload {
  object: string;
  sha256: string;
  bytes: number;
  media_type: string;
  name?: string;
}
