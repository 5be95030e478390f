import fs from 'node:fs';
import { DEFAULT_MODEL, DEFAULT_MODEL_ELSEWHERE } from '../../models/default-model';
import { DEFAULT_FILE } from '../session/agents-file';
import { UsageError } from '../exit';
import { print, say } from '../render/terminal';

const STARTER = `import { appendFile } from 'node:fs/promises';
import { defineAgent, defineTool, openai, workspaceTools } from 'holdfast';
import { z } from 'zod';

const saveNote = defineTool({
  name: 'save_note',
  description: 'Add a line to notes.txt.',
  input: z.object({ text: z.string().min(1) }),
  // A write is attempted once. A 'read' or an 'idempotent' tool is retried.
  effect: 'write',
  needsApproval: true,
  // It always writes to one file. A tool that sends mail would name its recipient: ({ to }) => [to].
  targets: 'none',
  // One note for each tenant and text, in all runs of the next hour.
  key: ({ text }, { context }) => JSON.stringify([context.tenant, text]),
  keyScope: 'global',
  keyTtl: '1h',
  async run({ text }) {
    await appendFile('notes.txt', \`\${text}\\n\`);
    return 'Saved.';
  },
});

// The key and the server come from OPENAI_API_KEY and OPENAI_BASE_URL, in the environment or in .env.
const model = process.env.OPENAI_MODEL || (process.env.OPENAI_BASE_URL ? '${DEFAULT_MODEL_ELSEWHERE}' : '${DEFAULT_MODEL}');

export default defineAgent({
  name: 'assistant',
  // A run that names no tenant fails before it does anything. Name one with --context '{"tenant":"acme"}'.
  context: z.object({ tenant: z.string() }),
  instructions: 'Help with the files in this folder. Save a note when you are asked to remember something.',
  model: openai(model, { stream: true }),
  tools: [saveNote, ...workspaceTools({ root: '.' })],
  // After an attached file, a side effect needs a person unless its targets come from you or from a trusted tool.
  // Give \`untrusted: true\` to each tool that reads mail or web pages, too.
  untrusted: ['files'],
  limits: { modelCalls: 25 },
});
`;

export function init(): void {
  try {
    fs.writeFileSync(DEFAULT_FILE, STARTER, { flag: 'wx' });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
    throw new UsageError(`${DEFAULT_FILE} exists already, and was left as it is.`);
  }
  print(`Wrote ${DEFAULT_FILE}.`);
  say(
    `Set OPENAI_API_KEY or OPENAI_BASE_URL, then try: holdfast run "Remember what this folder is for" --context '{"tenant":"acme"}'`,
  );
}
