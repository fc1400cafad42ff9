/** Policy's facts about artifacts. An `object` is a name in the object store, and `agent` is the uploader. */
export type ArtifactEvent =
  /** `bytes` of the quota are set aside before any is taken in. */
  | { type: 'artifact.reserved'; object: string; agent: string; bytes: number }
  /**
   * The body is `{name, media_type}`. The bytes were uploaded as `object` and are stored as `kept`, which
   * differs if they were stored already. `holders` counts the identities that have stored them, and `again`
   * means that this one had before.
   */
  | {
      type: 'artifact.stored';
      sha256: string;
      agent: string;
      bytes: number;
      object: string;
      kept: string;
      holders: number;
      again?: true;
    }
  /** An object that no artifact needs has left the store, so its reservation ends. */
  | { type: 'artifact.released'; object: string; agent: string }
  /**
   * Follows a message that cites these artifacts. Its readers gain access only to those that `agent` could
   * read.
   */
  | { type: 'artifact.cited'; artifacts: string[]; agent: string; recipients: string[]; task_id?: string }
  | {
      type: 'artifact.deleted';
      sha256: string;
      agent: string;
      by: string;
      bytes: number;
      kept: string;
      holders: number;
    };
