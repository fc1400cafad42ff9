import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { merkleRoots } from './checker/crypto';

it('hashes the empty tree and an empty leaf as RFC 6962 does', () => {
  const hex = (size: number) => Buffer.from(merkleRoots([''])(size), 'base64').toString('hex');
  expect(hex(0)).toBe('e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855');
  expect(hex(1)).toBe('6e340b9cffb37a989ca544e6bb780a2c78901d3fb33738768511a30617afa01d');
});

it('imports nothing but itself, the shape of a history and node:crypto', () => {
  const folder = join(__dirname, 'checker');
  const imports = [...readdirSync(folder), '../history.ts'].flatMap((file) =>
    [...readFileSync(join(folder, file), 'utf8').matchAll(/(?:from |import[ (]|require\()'(.+?)'/g)].map(
      ([, name]) => name!,
    ),
  );
  expect(new Set(imports.filter((name) => !name.startsWith('./')))).toEqual(
    new Set(['../history', 'node:crypto']),
  );
});
