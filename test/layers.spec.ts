import { Linter } from 'eslint';
import layers from '../eslint.layers.cjs';

const problemsIn = (file, code) =>
  new Linter()
    .verify(code, [{ files: ['**/*.ts'] }, ...layers], file)
    .map(({ message }) => message)
    .join('\n');

it.each([
  ['libs/util/src/a.ts', '#protocol', 'may import no other lib'],
  ['libs/domain/src/a.ts', '#service/settings', 'libs/domain may import only'],
  ['libs/event-store/src/a.ts', '#domain', 'libs/event-store may import only'],
  ['apps/gateway/src/a.ts', '#sdk/agent', 'apps/gateway may import only'],
  ['libs/mcp/src/a.ts', '#sdk', 'libs/mcp may import only'],
  ['libs/sdk/src/a.ts', '#service', 'libs/sdk may import only'],
  ['apps/policy/src/a.ts', '#sdk', 'apps/policy may import only'],
  ['libs/domain/src/a.ts', '../../service/src/settings', 'by its #name'],
  ['apps/router/src/a.ts', '../../policy/src/state', 'Apps never import each other'],
  ['apps/router/src/a.spec.ts', '../../policy/src/state', 'Apps never import each other'],
  ['apps/policy/src/a.ts', '#testing', 'Only specs'],
  ['apps/policy/src/a.ts', './testing/team', 'Only specs'],
  ['libs/domain/src/a.ts', '@nestjs/common', 'only libs/service uses Nest'],
])('%s may not import %s', (file, source, problem) => {
  expect(problemsIn(file, `import { a } from '${source}';`)).toContain(problem);
});

it.each([
  ['libs/service/src/a.ts', '#domain'],
  ['libs/service/src/a.ts', '@nestjs/common'],
  ['apps/policy/src/a.ts', '@nestjs/common'],
  ['apps/policy/src/a.spec.ts', '#testing'],
  ['apps/policy/src/testing/a.ts', '#testing'],
])('%s may import %s', (file, source) => {
  expect(problemsIn(file, `import { a } from '${source}';`)).toBe('');
});

it('keeps Nest out of a file of rules', () => {
  const code = `import { Inject } from '@nestjs/common'; import { Commands } from '#domain';`;
  expect(problemsIn('apps/policy/src/a.ts', code)).toContain('Rules are plain functions');
});
