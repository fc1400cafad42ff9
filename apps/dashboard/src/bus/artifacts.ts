import type { ErrorBody } from '#protocol';
import { artifactUrl } from '#protocol/citations';
import { RemitError } from '#protocol/errors';
import { session } from './session';

/** An artifact's address takes the token in a header, so a plain link cannot fetch it. */
export async function fetchArtifact(sha256: string): Promise<Blob> {
  const headers = { authorization: `Bearer ${session.get().token}` };
  const response = await fetch(artifactUrl(sha256), { headers });
  if (response.ok) return response.blob();
  const { error } = (await response.json().catch(() => ({}))) as { error?: ErrorBody };
  throw error ? RemitError.from(error) : new Error('The artifact could not be fetched. Try again.');
}
