/** The agent of a folder that has no agents file. Its name holds all its settings, so any later command can rebuild it. */
import { z } from 'zod';
import { type Agent, defineAgent } from '../../agent/agent';
import { check } from '../../agent/definition';
import { DEFAULT_MODEL, DEFAULT_MODEL_ELSEWHERE } from '../../models/default-model';
import { baseUrl } from '../../models/credentials';
import { openai } from '../../models/openai/openai';
import { workspaceTools } from '../../tools/workspace';
import { setting } from './env';
import { UsageError } from '../exit';
import { workspaceInstructions } from './workspace-instructions';

export interface WorkspaceFlags {
  model?: string;
  api?: string;
  /** If it is absent, only the calls that no person approves are sandboxed. */
  sandbox?: boolean;
  allowNetwork?: boolean;
}

const NAME = /^workspace(?:\+(chat|responses))?(?:\+(no-sandbox|sandbox(\+network)?))?:(.*)$/s;
const apiName = z.enum(['chat', 'responses']).optional();
/** Reading, editing and testing take a call each, so a change to a few files passes the usual 25. */
const MODEL_CALLS = 200;

const agents = new Map<string, Agent>();

export function workspaceAgentName(flags: WorkspaceFlags): string {
  const fallback = setting('OPENAI_BASE_URL') ? DEFAULT_MODEL_ELSEWHERE : DEFAULT_MODEL;
  const model = flags.model ?? setting('OPENAI_MODEL') ?? fallback;
  const api = flags.api ?? check('HOLDFAST_MODEL_API', apiName, setting('HOLDFAST_MODEL_API'));
  const sandbox =
    flags.sandbox === false ? 'no-sandbox' : flags.sandbox && (flags.allowNetwork ? 'sandbox+network' : 'sandbox');
  return `${['workspace', api, sandbox].filter(Boolean).join('+')}:${model}`;
}

/** Undefined for the name of any other agent. */
export function settingsOf(name: string): (WorkspaceFlags & { model: string }) | undefined {
  const [, api, sandbox, network, model] = NAME.exec(name) ?? [];
  if (model === undefined) return undefined;
  return { model, api, sandbox: sandbox ? sandbox !== 'no-sandbox' : undefined, allowNetwork: Boolean(network) };
}

export function workspaceAgent(name: string): Agent | undefined {
  const settings = settingsOf(name);
  if (settings && !agents.has(name)) {
    const { model, api, sandbox, allowNetwork } = settings;
    const agent = defineAgent({
      name,
      instructions: workspaceInstructions,
      model: openai(model, { stream: true, api: apiName.parse(api) }),
      tools: workspaceTools({ root: '.', sandbox: sandbox && { network: allowNetwork } }),
      limits: { modelCalls: MODEL_CALLS },
    });
    agents.set(name, agent);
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
