import { z } from 'zod';
import { artifactTransfers, type Operation } from '#protocol';

type Described = { parameters: object[]; responses: object };

const bytes = { '*/*': { schema: { type: 'string', contentMediaType: 'application/octet-stream' } } };

/** The OpenAPI entries of the two transfers: like any operation's, with bytes in the place of JSON. */
export function describeTransfers(
  describe: (name: string, operation: Operation) => object,
): [Operation, object][] {
  const { uploadArtifact, downloadArtifact } = artifactTransfers;
  const download = describe('downloadArtifact', downloadArtifact) as Described;
  const name = { name: 'name', in: 'query', schema: z.toJSONSchema(uploadArtifact.input).properties?.name };
  return [
    [
      uploadArtifact,
      {
        ...describe('uploadArtifact', uploadArtifact),
        parameters: [name],
        requestBody: { required: true, content: bytes },
      },
    ],
    [
      downloadArtifact,
      {
        ...download,
        responses: { ...download.responses, 200: { description: 'The bytes.', content: bytes } },
      },
    ],
  ];
}
