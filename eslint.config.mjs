import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import ts from 'typescript-eslint';
import layers from './eslint.layers.cjs';

const TESTS = ['**/*.spec.ts', '**/testing/**', 'test/support/**', 'test/deploy/**', 'test/agent/**'];

export default defineConfig(
  { ignores: ['**/dist', '.remit', '**/node_modules'] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  {
    files: ['**/*.ts', '**/*.tsx'],
    extends: [ts.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-module-boundary-types': 'error',
      'no-duplicate-imports': 'error',
      '@typescript-eslint/no-unused-vars': ['error', { argsIgnorePattern: '^_', ignoreRestSiblings: true }],
    },
  },
  layers,
  {
    files: ['apps/dashboard/src/**'],
    languageOptions: { globals: globals.browser },
    rules: {
      'no-restricted-syntax': [
        'error',
        {
          selector: 'JSXAttribute[name.name="dangerouslySetInnerHTML"]',
          message: "Agents' text stays text.",
        },
        {
          selector: 'ImportDeclaration[source.value="#protocol"][importKind="value"]',
          message: 'Import types only, or one small file of #protocol/: the rest needs Node.js.',
        },
      ],
    },
  },
  {
    files: TESTS,
    extends: [ts.configs.disableTypeChecked],
    languageOptions: { globals: globals.jest },
    rules: {
      '@typescript-eslint/explicit-module-boundary-types': 'off',
      '@typescript-eslint/no-explicit-any': 'off',
    },
  },
);
