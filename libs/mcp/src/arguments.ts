import { z } from 'zod';
import { isJsonObject, parseJson } from '#protocol';

/** A tool's arguments: the schema that a model is shown, and reading them as hosts really send them. */

export interface JsonSchema {
  type?: string;
  properties?: Record<string, JsonSchema>;
  required?: string[];
  items?: JsonSchema;
  [keyword: string]: unknown;
}

/** Bounds and patterns cost a model's context in every turn, and a refusal names them when they matter. */
const LISTED = ['type', 'description', 'enum', 'format', 'required'];

function listed(schema: JsonSchema): JsonSchema {
  const { properties, items } = schema;
  const kept: JsonSchema = Object.fromEntries(Object.entries(schema).filter(([key]) => LISTED.includes(key)));
  if (items) kept.items = listed(items);
  if (properties && Object.keys(properties).length > 0)
    kept.properties = Object.fromEntries(
      Object.entries(properties).map(([name, each]) => [name, listed(each)]),
    );
  return kept;
}

const schemas = new WeakMap<z.ZodType, JsonSchema>();

export function schemaOf(input: z.ZodType): JsonSchema {
  const known = schemas.get(input);
  if (known) return known;
  const schema = listed(z.toJSONSchema(input, { io: 'input', unrepresentable: 'any' }) as JsonSchema);
  schemas.set(input, schema);
  return schema;
}

function parsedOrSame(text: string): unknown {
  try {
    return parseJson(text.trim());
  } catch {
    return text;
  }
}

const isEmptyObject = (value: unknown): boolean => isJsonObject(value) && Object.keys(value).length === 0;

function readObject({ properties = {}, required = [] }: JsonSchema, given: object): object {
  return Object.fromEntries(
    Object.entries(given).flatMap(([name, value]: [string, unknown]) => {
      if (!Object.hasOwn(properties, name)) return [[name, value]];
      const schema = properties[name] as JsonSchema;
      const read = readLeniently(schema, value);
      const isUnused = read === null || (schema.type !== undefined && (read === '' || isEmptyObject(read)));
      return isUnused && !required.includes(name) ? [] : [[name, read]];
    }),
  );
}

/**
 * Hosts send `null` or `""` for an option that is not used, and any value as JSON text. Only what has one reading
 * is changed: text stays text wherever text is allowed.
 */
export function readLeniently(schema: JsonSchema, given: unknown): unknown {
  const { type, items = {} } = schema;
  if (type === undefined || given === '') return given;
  if (type === 'string') return Number.isSafeInteger(given) ? String(given) : given;
  const value = typeof given === 'string' ? parsedOrSame(given) : given;
  if (type === 'object' && isJsonObject(value)) return readObject(schema, value);
  if (type !== 'array' || value === null) return value;
  if (Array.isArray(value)) return value.map((item) => readLeniently(items, item));
  // Text that opens like a list is one that was written wrongly, and no single item.
  return typeof given === 'string' && !/^\s*\[/.test(given) ? [readLeniently(items, given)] : given;
}
