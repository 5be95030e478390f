const js = require('@eslint/js');
const { defineConfig } = require('eslint/config');
const globals = require('globals');
const ts = require('typescript-eslint');

module.exports = defineConfig(
  { ignores: ['dist', '**/node_modules'] },
  js.configs.recommended,
  ts.configs.recommended,
  {
    languageOptions: { globals: globals.node },
    rules: { '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true }] },
  },
  { files: ['**/*.js', '**/*.cjs'], rules: { '@typescript-eslint/no-require-imports': 'off' } },
  { files: ['test/**'], languageOptions: { globals: globals.jest } },
  {
    files: ['src/**/*.ts', 'console/**/*.{ts,tsx}'],
    extends: [ts.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true }],
      '@typescript-eslint/switch-exhaustiveness-check': ['error', { considerDefaultExhaustiveForUnions: true }],
    },
  },
  {
    // The SDK exports these from its main module but marks them as hidden, so the dependency rules cannot see them.
    files: ['src/**/*.ts'],
    ignores: ['**/sdk-internals.ts'],
    rules: {
      'no-restricted-imports': [
        'error',
        { name: '@temporalio/common', importNames: ['tsToDate', 'tsToMs'], message: 'Import it from sdk-internals.' },
      ],
    },
  },
);
