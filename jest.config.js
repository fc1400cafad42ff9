const { imports } = require('./package.json');

// Tests load the sources that the package's `imports` name, not their builds.
const moduleNameMapper = Object.fromEntries(
  Object.entries(imports).map(([alias, built]) => [
    `^${alias.replace('*', '(.*)')}$`,
    built.replace('./dist', '<rootDir>').replace('*', '$1').replace(/\.js$/, '.ts'),
  ]),
);

module.exports = {
  roots: ['apps', 'libs', 'test'],
  testMatch: ['**/*.spec.ts'],
  transform: {
    '\\.ts$': ['ts-jest', { tsconfig: 'tsconfig.base.json', diagnostics: { ignoreCodes: ['TS151001'] } }],
  },
  moduleNameMapper: { ...moduleNameMapper, '^(\\.{1,2}/.*)\\.js$': '$1' },
  testTimeout: 90_000,
  maxWorkers: 3,
};
