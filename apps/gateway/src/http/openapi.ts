import { z } from 'zod';
import { ERROR_STATUS, isRead, type Operation, operations, VERSION, ROLES } from '#protocol';
import { describeTransfers } from '../artifacts/openapi';

export type Schema = z.core.JSONSchema.JSONSchema;

export function jsonSchemaOf(schema: z.ZodType, io: 'input' | 'output'): Schema {
  const { $schema, ...rest } = z.toJSONSchema(schema, { io, unrepresentable: 'any' });
  return rest;
}

export const pathFieldsOf = ({ path }: Operation): string[] => path.match(/(?<=:)\w+/g) ?? [];

export const takesQuery = ({ method }: Operation): boolean => method === 'GET' || method === 'DELETE';

const error = z.object({
  error: z.object({
    code: z.enum(Object.keys(ERROR_STATUS)),
    message: z.string().describe('Names the cause and the way out.'),
    details: z.array(z.object({ code: z.string(), field: z.string(), message: z.string() })).optional(),
    retry_after_ms: z.int().optional(),
  }),
});

const json = (schema: object): object => ({ 'application/json': { schema } });
const header = (name: string, description: string): object => ({
  name,
  in: 'header',
  description,
  schema: { type: 'string' },
});

function describe(operationId: string, operation: Operation): object {
  const { summary, roles, signed, service, status = 200 } = operation;
  const input = jsonSchemaOf(operation.input, 'input');
  const inPath = pathFieldsOf(operation);
  const parameters: object[] = Object.entries(input.properties ?? {})
    .filter(([name]) => inPath.includes(name) || takesQuery(operation))
    .map(([name, schema]) => ({
      name,
      in: inPath.includes(name) ? 'path' : 'query',
      required: inPath.includes(name) || (input.required?.includes(name) ?? false),
      schema,
    }));
  if (signed) {
    const names = signed.join(' and ');
    parameters.push(
      header(
        'Remit-Signature',
        `From an identity with a key: Ed25519 over the body, which must hold ${names}. Base64.`,
      ),
    );
  }
  if (service === 'contracts' && !isRead(operation))
    parameters.push(header('Idempotency-Key', 'Makes a retry harmless.'));
  const required = input.required?.filter((name) => !inPath.includes(name));
  return {
    operationId,
    summary,
    description: roles === ROLES ? undefined : `Roles: ${roles.join(', ')}.`,
    tags: [/^\/api\/v1\/(?:a2a\/)?([\w-]+)/.exec(operation.path)?.[1]],
    parameters,
    requestBody: takesQuery(operation)
      ? undefined
      : { required: required?.length !== 0, content: json({ ...input, required }) },
    responses: {
      [status]: { description: 'Done.', content: json(jsonSchemaOf(operation.output, 'output')) },
      default: { description: 'Refused.', content: json({ $ref: '#/components/schemas/Error' }) },
    },
  };
}

export function openApiDocument(publicUrl: string | undefined): object {
  const paths: Record<string, Record<string, object>> = {};
  const described = Object.entries<Operation>(operations).map(
    ([name, each]) => [each, describe(name, each)] as const,
  );
  for (const [operation, entry] of [...described, ...describeTransfers(describe)]) {
    const path = operation.path.replace(/:(\w+)/g, '{$1}');
    (paths[path] ??= {})[operation.method.toLowerCase()] = entry;
  }
  return {
    openapi: '3.1.0',
    info: {
      title: 'Remit',
      version: VERSION,
      description:
        'Each operation is also at POST /api/v1/call/{operationId}, with all its parameters in the body.',
    },
    servers: [{ url: publicUrl ?? '/' }],
    security: [{ token: [] }],
    paths,
    components: {
      securitySchemes: { token: { type: 'http', scheme: 'bearer' } },
      schemas: { Error: jsonSchemaOf(error, 'output') },
    },
  };
}
