/** The agent of a folder that has no agents file. Its name holds its model and API, so any later command can rebuild it. */
import { z } from 'zod';
import { type Agent, defineAgent } from '../../agent/agent';
import { check } from '../../agent/definition';
import { DEFAULT_MODEL, DEFAULT_MODEL_ELSEWHERE } from '../../models/default-model';
import { baseUrl } from '../../models/credentials';
import { openai } from '../../models/openai/openai';
import { workspaceTools } from '../../tools/workspace';
import { setting } from './env';
import { UsageError } from '../exit';

const NAME = /^workspace(?:\+(chat|responses))?:(.*)$/s;
const apiName = z.enum(['chat', 'responses']).optional();
const INSTRUCTIONS = `You work in a folder on the user's computer, through your tools. Paths are relative to that folder.
Look before you act: list, search and read. Make the smallest change that does the task, and check it when you can.
End with a short answer that names the files which matter. Say so if you could not finish.`;

const agents = new Map<string, Agent>();

export function workspaceAgentName(flags: { model?: string; api?: string }): string {
  const fallback = setting('OPENAI_BASE_URL') ? DEFAULT_MODEL_ELSEWHERE : DEFAULT_MODEL;
  const model = flags.model ?? setting('OPENAI_MODEL') ?? fallback;
  const api = flags.api ?? check('HOLDFAST_MODEL_API', apiName, setting('HOLDFAST_MODEL_API'));
  return api ? `workspace+${api}:${model}` : `workspace:${model}`;
}

export function workspaceAgent(name: string): Agent | undefined {
  const [, api, modelName] = NAME.exec(name) ?? [];
  if (modelName !== undefined && !agents.has(name)) {
    const model = openai(modelName, { stream: true, api: apiName.parse(api) });
    agents.set(name, defineAgent({ name, instructions: INSTRUCTIONS, model, tools: workspaceTools({ root: '.' }) }));
  }
  return agents.get(name);
}

export function requireEndpoint(): void {
  check('OPENAI_BASE_URL', baseUrl.optional(), setting('OPENAI_BASE_URL'));
  if (setting('OPENAI_API_KEY') ?? setting('OPENAI_BASE_URL')) return;
  throw new UsageError(
    'No model is set up. Set OPENAI_API_KEY, or OPENAI_BASE_URL for a local server, in the environment or in .env.\n' +
      'To see Holdfast work with neither, run `holdfast demo`.',
  );
}
