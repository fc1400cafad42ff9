import fc from 'fast-check';
import { z } from 'zod';
import { parseJson, stringifyJson } from './json';
import { ExactNumber } from './numbers';
import { check } from './validation';

const roundTrip = (text: string) => stringifyJson(parseJson(text));

it.each([
  '12345678901234567.89',
  '-0.1234567890123456789',
  '9007199254740993',
  '9007199254740993.0',
  '9.007199254740993e15',
  '0.10000000000000001',
  '1e400',
  '-1.5E+400',
  '1e-400',
  '4e-324',
  '-0',
  '1e99999999999999999999',
  '7'.repeat(2000),
])('keeps number %# wherever it stands', (number) => {
  for (const text of [number, `[${number},1,${number}]`, `{"a":{"b":${number}},"c":":${number}"}`])
    expect(roundTrip(text)).toBe(text);
  expect(stringifyJson(parseJson(`[\r\n\t${number} ]`), 1)).toBe(`[\n ${number}\n]`);
});

it('reads whatever a double holds as a plain number', () => {
  expect(parseJson('[1.50,1e300,0.30000000000000004,-0.0,0e999,2.500000000000000000]')).toEqual([
    1.5, 1e300, 0.30000000000000004, -0, 0, 2.5,
  ]);
  fc.assert(
    fc.property(fc.double({ noNaN: true, noDefaultInfinity: true }), (number) => {
      expect(parseJson(number.toExponential())).toBe(number === 0 ? 0 : number);
    }),
  );
});

it('leaves all else as JSON.parse and JSON.stringify do', () => {
  const beside = (text: string) => `[${text},1e400]`;
  const awkward = [
    '{"__proto__":{"a":1}}',
    '{"isLosslessNumber":true}',
    '{"text":"1"}',
    '"\\\\"',
    '"\\",1e400"',
  ];
  for (const text of awkward) expect(roundTrip(beside(text))).toBe(beside(text));
  fc.assert(
    fc.property(fc.json({ stringUnit: 'binary' }), (text) => {
      const written = roundTrip(text);
      expect(roundTrip(beside(written))).toBe(beside(written));
    }),
  );
  expect(stringifyJson({ at: new Date(0), gone: undefined, n: 1n })).toBe(
    '{"at":"1970-01-01T00:00:00.000Z","n":1}',
  );
  expect(() => parseJson('{"a":1,1e400:2}')).toThrow(SyntaxError);
  const loop: unknown[] = [];
  loop.push(loop, loop);
  expect(() => stringifyJson(loop)).toThrow(/circular/);
});

it('gives a program a value that it can print and compute with', () => {
  const number = parseJson('0.10000000000000001') as ExactNumber;
  expect([String(number), +number * 2, JSON.stringify(number)]).toEqual(['0.10000000000000001', 0.2, '0.1']);
  expect(() => new ExactNumber('1,"a":2')).toThrow(TypeError);
});

it('rounds only a field that is declared a number, and takes no number for an object', () => {
  const schema = z.object({
    share: z.number().max(1),
    scope: z.looseObject({}).optional(),
    any: z.unknown(),
  });
  const read = (text: string) => stringifyJson(check(schema, parseJson(text), 'INVALID_REQUEST'));
  expect(read('{"share":0.10000000000000001,"any":[1e400]}')).toBe('{"share":0.1,"any":[1e400]}');
  expect(() => read('{"share":1e400,"any":1}')).toThrow(/share/);
  expect(() => read('{"share":1,"scope":1e400,"any":1}')).toThrow('scope must be of type object, not number');
});
