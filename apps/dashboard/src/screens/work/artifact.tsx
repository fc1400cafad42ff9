import { useMutation, useQuery, type UseQueryResult } from '@tanstack/react-query';
import { Download } from 'lucide-react';
import type { ReactNode } from 'react';
import type { ArtifactReference } from '#protocol';
import { parseJson } from '#protocol/json';
import { fetchArtifact } from '../../bus/artifacts';
import { call } from '../../bus/client';
import { useLive } from '../../bus/live';
import type { PanelProps } from '../../shell/shell';
import { Dialog } from '../../ui/dialog';
import { download } from '../../ui/download';
import { bytes } from '../../ui/format';
import { Party } from '../../ui/links';
import { Facts, Loaded, Problem } from '../../ui/parts';
import { Folding, Text } from '../../ui/text';
import { Ago } from '../../ui/time';
import { Value } from '../../ui/value';
import { Diff } from './diff';

const MAX_SHOWN_BYTES = 8 * 1024 * 1024;
const MAX_UNFOLDED_BYTES = 256 * 1024;

async function readText(sha256: string): Promise<string> {
  const { bytes: size } = await call('getArtifact', { sha256 });
  if (size > MAX_SHOWN_BYTES) throw new Error(`At ${bytes(size)} it is too large to show. Download it.`);
  const content = await (await fetchArtifact(sha256)).text();
  if (content.includes('\0')) throw new Error('It is not text, so it cannot be shown. Download it.');
  return content;
}

export const useArtifactText = <Content,>(
  sha256: string,
  select: (text: string) => Content,
): UseQueryResult<Content> =>
  useQuery({ queryKey: ['artifact', sha256], queryFn: () => readText(sha256), staleTime: Infinity, select });

function parsed(text: string): unknown {
  try {
    return parseJson(text);
  } catch {
    return text;
  }
}

/** Whatever type it claims, it is shown as text: HTML or SVG in it never becomes part of the page. */
export function ArtifactContent({
  sha256,
  media_type,
}: Pick<ArtifactReference, 'sha256' | 'media_type'>): ReactNode {
  const query = useArtifactText<unknown>(sha256, /\bjson\b/.test(media_type) ? parsed : String);
  return (
    <Loaded query={query}>
      {(content) =>
        /^text\/x-(diff|patch)/.test(media_type) ? <Diff text={content as string} /> : <Value of={content} />
      }
    </Loaded>
  );
}

export function ArtifactPanel({ id: sha256, onClose }: PanelProps): ReactNode {
  const query = useLive('getArtifact', { sha256 }, { topics: [] });
  const save = useMutation({
    mutationFn: async () => download(query.data?.name ?? sha256, [await fetchArtifact(sha256)]),
  });
  return (
    <Dialog drawer title={<Text>{query.data?.name ?? 'Artifact'}</Text>} onClose={onClose}>
      <Loaded query={query}>
        {(artifact) => (
          <>
            <div className="actions spread">
              <Facts
                of={{
                  Size: bytes(artifact.bytes),
                  Type: <Text>{artifact.media_type}</Text>,
                  'Stored by': <Party id={artifact.stored_by} />,
                  Stored: <Ago at={artifact.stored_at} />,
                }}
              />
              <button className="primary" disabled={save.isPending} onClick={() => save.mutate()}>
                <Download aria-hidden /> Download
              </button>
            </div>
            <Problem error={save.error} />
            <Folding value={artifact.bytes > MAX_UNFOLDED_BYTES}>
              <ArtifactContent {...artifact} />
            </Folding>
          </>
        )}
      </Loaded>
    </Dialog>
  );
}
