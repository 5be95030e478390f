const js = require('@eslint/js');
const { defineConfig } = require('eslint/config');
const globals = require('globals');
const ts = require('typescript-eslint');

const forbid = (...patterns) => ({ 'no-restricted-imports': ['error', { patterns }] });
const openai = { regex: '^openai(/|$)', message: 'Only src/models imports openai.' };
const workflows = { regex: '/workflows/', message: 'Activities never import workflow code.' };
const outsideSandbox = (allowed) => ({
  regex: `^(?!(${allowed}|@temporalio/(workflow|common)$))`,
  message: 'Workflow code imports only protocol/, text.ts, itself and Temporal.',
});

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
    files: ['src/**/*.ts'],
    extends: [ts.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      ...forbid(openai),
      '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true }],
      '@typescript-eslint/switch-exhaustiveness-check': ['error', { considerDefaultExhaustiveForUnions: true }],
    },
  },
  { files: ['src/models/**'], rules: { 'no-restricted-imports': 'off' } },
  { files: ['src/activities/**'], rules: forbid(openai, workflows) },
  { files: ['src/workflows/*.ts'], rules: forbid(outsideSandbox('\\./|\\.\\./(protocol|text)$')) },
  { files: ['src/workflows/*/*.ts'], rules: forbid(outsideSandbox('\\./|\\.\\./[^.]|\\.\\./\\.\\./(protocol|text)$')) },
  { files: ['src/protocol/*.ts', 'src/text.ts'], rules: forbid(outsideSandbox('\\./|\\.\\./text$')) },
);
