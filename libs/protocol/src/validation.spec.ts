import fc from 'fast-check';
import { RemitError } from './errors';
import { merge, parseJson, stringifyJson, withFields } from './json';
import { LIMITS } from './limits';
import { message } from './messages';
import { operations } from './operations';
import { check, decodeText, readObject } from './validation';

const read = (text: string) => readObject(text, 'INVALID_MESSAGE');
const runs = { seed: 1, numRuns: 500 };
const objects = fc.dictionary(fc.string({ unit: 'binary' }), fc.jsonValue({ maxDepth: 4 }), { maxKeys: 5 });

/** Nothing, or the refusal. Any other error is a fault. */
function refusalOf(act: () => unknown): RemitError | undefined {
  try {
    act();
    return undefined;
  } catch (error) {
    if (error instanceof RemitError) return error;
    throw error;
  }
}

describe('readObject', () => {
  it('reads any object however it is laid out, with a byte order mark or CRLF', () =>
    fc.assert(
      fc.property(objects, (value) => {
        const windows = `\uFEFF${JSON.stringify(value, null, 2).replaceAll('\n', '\r\n')}\r\n`;
        const text = decodeText(Buffer.from(windows), 'INVALID_MESSAGE');
        expect(stringifyJson(read(text))).toBe(JSON.stringify(value));
      }),
      runs,
    ));

  it('refuses damaged text exactly when it is no JSON object', () =>
    fc.assert(
      fc.property(
        objects,
        fc.nat(),
        fc.constantFrom('', '"', '\\', '{', ']', ':', ',', '1', '\0'),
        (value, at, char) => {
          const text = JSON.stringify({ big: 1234567890123456, value });
          const damaged = text.slice(0, at % text.length) + char + text.slice((at % text.length) + 1);
          const refusal = refusalOf(() => read(damaged));
          if (!refusal) JSON.parse(damaged);
          else if (!/same key twice/.test(refusal.message)) expect(() => JSON.parse(damaged)).toThrow();
        },
      ),
      { ...runs, numRuns: 2000 },
    ));

  it.each([
    ['[]', /one JSON object/],
    ['null', /one JSON object/],
    ['{"a":1,"\\u0061":2}', /same key twice/],
    ['{"a":[{"b":1,"b":1}]}', /same key twice/],
    [`{"a":${'['.repeat(64)}${']'.repeat(64)}}`, /nests 65 deep/],
    [`{"a":${'['.repeat(200_000)}${']'.repeat(200_000)}}`, /nests 200001 deep/],
    [`{"a":"${'€'.repeat(LIMITS.bodyBytes / 3)}"}`, /over the limit/],
  ])('names the cause, case %#', (text, cause) => expect(() => read(text)).toThrow(cause));

  it('takes what is just within the limits', () => {
    expect(read(`{"a":${'['.repeat(63)}${']'.repeat(63)}}`)).toHaveProperty('a');
    expect(read(`{"a":"${'x'.repeat(LIMITS.bodyBytes - 8)}"}`)).toHaveProperty('a');
  });

  it('keeps big integers, and takes no key for more than a key', () => {
    const text = '{"n":-9007199254740993,"__proto__":{"from":"x"},"m":{"isLosslessNumber":true},"f":0.5}';
    expect(read(text).n).toBe(-9007199254740993n);
    expect(read(text).from).toBeUndefined();
    expect(stringifyJson(parseJson(text))).toBe(text);
  });

  it('refuses UTF-16', () =>
    expect(() => decodeText(Buffer.from('\uFEFF{}', 'utf16le'), 'INVALID_MESSAGE')).toThrow(/not UTF-8/));
});

describe('check', () => {
  const problems = (value) => refusalOf(() => check(message, value, 'INVALID_MESSAGE')).details;

  it('names every problem at once', () =>
    expect(
      problems({ type: 'task_delegation', too: 'x', task: { id: 7, description: ' ', scope: { path: [] } } }),
    ).toEqual([
      { code: 'MISSING_FIELD', field: 'to', message: 'to is required' },
      { code: 'FIELD_TYPE', field: 'task.id', message: 'task.id must be of type string, not number' },
      { code: 'FIELD_VALUE', field: 'task.description', message: 'task.description must not be blank' },
      {
        code: 'UNKNOWN_FIELD',
        field: 'task.scope.path',
        message: '"task.scope.path" is not a known field (did you mean "paths"?)',
      },
      { code: 'UNKNOWN_FIELD', field: 'too', message: '"too" is not a known field (did you mean "to"?)' },
    ]));

  it('lists the types for an unknown one', () =>
    expect(problems({ type: 'notice' })).toEqual([
      {
        code: 'FIELD_VALUE',
        field: 'type',
        message: expect.stringMatching(/one of task_delegation, .*message$/),
      },
    ]));

  it('stays short when a body of the largest size is all mistakes', () => {
    const task = { id: 't', description: 'd', success_criteria: Array(250_000).fill(1) };
    expect(problems({ type: 'task_delegation', to: 'x', task })).toHaveLength(50);
  });

  it.each(Object.entries(operations))('accepts or explains any input to %s', (_, { input }: any) => {
    const shapes = (input.options ?? [input]).map(({ shape }) => shape ?? {});
    const keys = [
      ...shapes.flatMap(Object.keys),
      'id',
      'description',
      'scope',
      'paths',
      'change_a',
      'toString',
    ];
    const values = [
      fc.constantFrom(null, 'x', '', -1, 0.5, true, 2n ** 70n, ...shapes.map(({ type }) => type?.value ?? 1)),
    ];
    const anything = fc.object({ key: fc.constantFrom(...keys), values, maxDepth: 3 });
    fc.assert(
      fc.property(anything, (value) => {
        const refusal = refusalOf(() => check(input, value, 'INVALID_REQUEST'));
        if (refusal) expect(refusal.details.length).toBeGreaterThan(0);
      }),
      { ...runs, numRuns: 100 },
    );
  });
});

it("adds fields and leaves the sender's bytes alone", () =>
  expect(withFields('\uFEFF{ "n": 1.10 }\r\n', { id: 'a' })).toBe('{ "n": 1.10 ,"id":"a"}'));

it('extends an object as a spread does, a key __proto__ too', () => {
  const copy = merge(JSON.parse('{"__proto__":{"x":1},"a":1}'), { a: 2, b: 3 });
  expect(JSON.stringify(copy)).toBe('{"__proto__":{"x":1},"a":2,"b":3}');
  expect(Object.getPrototypeOf(copy)).toBe(Object.prototype);
});
