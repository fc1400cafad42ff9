import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

/** A small git repository with a bug, and a test that finds it. */

export const SOURCE = 'src/coupon.js';
export const TESTS = 'test/coupon.test.js';

/** The source file, with this function of `Math` for its rounding. Only `floor` passes the tests. */
export const sourceWith = (rounding: 'round' | 'ceil' | 'floor'): string =>
  `/** Takes a percentage off a price in cents. A part of a cent goes to the customer. */
export const applyCoupon = (cents, percent) => Math.${rounding}((cents * (100 - percent)) / 100);
`;

const FILES = {
  'package.json': `${JSON.stringify({ type: 'module', scripts: { test: `node ${TESTS}` } }, null, 2)}\n`,
  '.npmrc': 'update-notifier=false\n',
  [SOURCE]: sourceWith('round'),
  [TESTS]: `import assert from 'node:assert/strict';
import test from 'node:test';
import { applyCoupon } from '../${SOURCE}';

test('takes the percentage off', () => assert.equal(applyCoupon(2000, 25), 1500));
test('rounds down', () => assert.equal(applyCoupon(995, 10), 895));
`,
};

const SETTINGS = [
  'user.name=Demo',
  'user.email=demo@remit.invalid',
  'commit.gpgSign=false',
  'core.hooksPath=/dev/null',
].flatMap((setting) => ['-c', setting]);

/** Makes the repository in `folder`, with an empty `origin` beside it in `folder.git`. */
export function createProject(folder: string): void {
  for (const [path, text] of Object.entries(FILES)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text);
  }
  const git = (...args: string[]): unknown =>
    execFileSync('git', [...SETTINGS, ...args], { cwd: folder, stdio: 'pipe' });
  git('init', '--initial-branch=main');
  git('add', '--all');
  git('commit', '-m', 'Add coupons');
  git('init', '--bare', `${folder}.git`);
  git('remote', 'add', 'origin', `${folder}.git`);
}
