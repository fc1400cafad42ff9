import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { PassThrough, Readable } from 'node:stream';
import { eventually } from '#launcher';
import { storeLongest } from './archive-file';

let folder: string;
beforeEach(() => void (folder = mkdtempSync(join(tmpdir(), 'remit-archive-'))));
afterEach(() => rmSync(folder, { recursive: true }));

const store = (prefix: string, end: number, text: string) =>
  storeLongest(folder, prefix, end, Readable.from([text]));
const contents = () =>
  readdirSync(folder)
    .sort()
    .map((name) => readFileSync(join(folder, name), 'utf8'));

it('replaces a shorter file with the same start, and no other', async () => {
  await store('a', 5, 'earlier');
  await store('b', 9, 'short');
  await store('b', 10, 'long');
  expect(contents()).toEqual(['earlier', 'long']);
});

it('keeps the longer file when a deposed leader stores a shorter one', async () => {
  await store('a', 10, 'long');
  await store('a', 9, 'short');
  expect(contents()).toContain('long');
});

it('keeps a file whole when a deposed leader goes on writing', async () => {
  const lines = new PassThrough();
  const deposed = storeLongest(folder, 'a', 10, lines);
  lines.write('old ');
  await eventually(() => contents()[0] === 'old ');
  await store('a', 10, 'the new file');
  lines.end('leader');
  await expect(deposed).rejects.toThrow('ENOENT');
  expect(contents()).toEqual(['the new file']);
});
