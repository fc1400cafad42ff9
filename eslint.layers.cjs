/** Which code may import which. test/layers.spec.ts checks that each of these rules fires. */

const SERVICE_LIBS = ['util', 'protocol', 'event-store', 'domain', 'service'];

/** The libs that each folder may import, lowest first. A lib names only those listed before it. */
const MAY_IMPORT = {
  'libs/util': [],
  'libs/tlog': ['util'],
  'libs/protocol': ['util'],
  'libs/sdk': ['util', 'protocol'],
  // The gateway hosts it, and imports no client code.
  'libs/mcp': ['util', 'protocol', 'tlog'],
  'libs/worker': ['util', 'protocol', 'sdk', 'mcp'],
  'libs/event-store': ['util', 'protocol'],
  'libs/domain': ['util', 'protocol', 'event-store'],
  'libs/service': ['util', 'tlog', 'protocol', 'event-store', 'domain'],
  'libs/launcher': ['util', 'protocol', 'service'],
  'libs/testing': SERVICE_LIBS,
  'apps/policy': SERVICE_LIBS,
  'apps/router': SERVICE_LIBS,
  'apps/contracts': SERVICE_LIBS,
  'apps/audit': [...SERVICE_LIBS, 'tlog'],
  'apps/gateway': [...SERVICE_LIBS, 'mcp'],
  'apps/cli': [...SERVICE_LIBS, 'tlog', 'sdk', 'mcp', 'worker', 'launcher'],
  'apps/dashboard': ['protocol'],
};

const TEST_CODE = ['**/*.spec.ts', '**/src/testing/**'];

const noRelativeImports = {
  regex: '^(\\.\\./)+((apps|libs)/)?[\\w-]+/src(/|$)',
  message: 'Import a lib by its #name. Apps never import each other.',
};
const noTestCode = { regex: '(^#|/)testing(/|$)', message: 'Only specs import test helpers.' };
const noNest = { regex: '^@nestjs/', message: 'Of the libs, only libs/service uses Nest.' };

const onlyLibs = (folder, libs) => ({
  regex: `^#(?!(${[...libs, 'testing'].join('|')})(/|$))`,
  message: `${folder} may import ${libs.length > 0 ? `only ${libs.join(', ')}` : 'no other lib'}.`,
});

const restrict = (...patterns) => ({ 'no-restricted-imports': ['error', { patterns }] });

const patternsFor = (folder, libs) => [
  noRelativeImports,
  noTestCode,
  onlyLibs(folder, libs),
  ...(folder.startsWith('libs/') && folder !== 'libs/service' ? [noNest] : []),
];

module.exports = [
  { files: ['apps/**', 'libs/**'], rules: restrict(noRelativeImports) },
  ...Object.entries(MAY_IMPORT).map(([folder, libs]) => ({
    files: [`${folder}/**`],
    ignores: TEST_CODE,
    rules: restrict(...patternsFor(folder, libs)),
  })),
  {
    // A file holds rules if it uses the types that rules are written with.
    files: ['apps/{policy,router,contracts,audit,gateway}/**'],
    rules: {
      'no-restricted-syntax': [
        'error',
        {
          selector:
            'Program:has(ImportDeclaration[source.value="#domain"] > ImportSpecifier[imported.name=/^(Commands|Context|Decider|Decision|DecisionOf|Evolutions|Queries|Timer)$/]) > ImportDeclaration[source.value=/^@nestjs/]',
          message: 'Rules are plain functions. Put the Nest provider in a file of its own.',
        },
      ],
    },
  },
];
