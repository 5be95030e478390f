// What may import what. `npm run lint` holds these rules, also for imports of types.

/** The folders and files of `src/` that each part may import, besides itself. The CLI and `index.ts` may import any. */
const MAY_IMPORT = {
  text: [],
  secrets: [],
  protocol: ['text'],
  workflows: ['protocol', 'text'],
  encryption: [],
  origins: [],
  embedded: ['origins', 'protocol', 'text'],
  blobs: ['encryption', 'protocol'],
  files: ['agent', 'blobs', 'protocol', 'text'],
  agent: ['files', 'models', 'protocol', 'text'],
  models: ['agent', 'files', 'numbers', 'protocol', 'text'],
  tools: ['agent', 'files', 'protocol', 'text'],
  activities: ['agent', 'blobs', 'files', 'models', 'numbers', 'protocol', 'text', 'tools'],
  client: ['agent', 'blobs', 'connection', 'encryption', 'files', 'protocol', 'rehearsal/recording', 'text'],
  worker: ['activities', 'agent', 'blobs', 'client', 'connection', 'protocol', 'text'],
  amounts: ['agent', 'text'],
  csv: ['client', 'text'],
  http: ['agent', 'amounts', 'client', 'csv', 'numbers', 'protocol', 'text'],
  chat: [],
  testing: ['activities', 'agent', 'blobs', 'files', 'protocol', 'rehearsal', 'text', 'workflows'],
};

/** Any part may import these, unless it runs in the workflow sandbox. */
const FOR_ALL = ['secrets'];

const part = (...names) => `^src/(${names.join('|')})(/|\\.ts$)`;
const forbid = (name, from, to) => ({ name, severity: 'error', from, to });

module.exports = {
  forbidden: [
    forbid('no-circles', {}, { circular: true }),
    ...Object.entries(MAY_IMPORT).map(([name, allowed]) =>
      forbid(
        `imports-of-${name}`,
        { path: part(name) },
        { path: '^src/', pathNot: part(name, ...allowed, ...FOR_ALL) },
      ),
    ),
    forbid(
      'calls-use-waits-and-effects',
      { path: '^src/workflows/(waits|effects)/' },
      { path: '^src/workflows/(calls|waits|effects)/', pathNot: '^src/workflows/$1/' },
    ),
    forbid(
      'only-temporal-in-the-sandbox',
      { path: part('workflows', 'protocol', 'text') },
      // The sandbox has no SHA-256 of its own. This one is plain JavaScript, and its result can never change.
      { pathNot: ['^src/', '@temporalio/(workflow|common)/', '@noble/hashes/(sha2|utils)\\.js$'] },
    ),
    forbid('no-environment-in-the-sandbox', { path: part('workflows', 'protocol', 'text') }, { path: part('secrets') }),
    forbid(
      'no-worker-in-the-client',
      { path: part('client', 'connection') },
      { path: '@temporalio/(worker|workflow)/' },
    ),
    forbid('http-on-the-public-client', { path: part('http') }, { path: '^src/client/|@temporalio/' }),
    forbid('openai-only-in-models', { pathNot: part('models') }, { path: 'node_modules/openai/' }),
    forbid(
      'sdk-internals-in-one-place',
      { pathNot: '/sdk-internals\\.ts$' },
      { path: '@temporalio/[^/]+/(lib/|internal)', pathNot: '/lib/index\\.js$' },
    ),
  ],
  options: {
    tsPreCompilationDeps: true,
    doNotFollow: { path: 'node_modules' },
    enhancedResolveOptions: { exportsFields: ['exports'], conditionNames: ['require', 'node', 'default'] },
  },
};
