import { ModelError } from '../agent/errors';
import type { Model, ModelRequest } from '../agent/model';

export interface ScriptedCall {
  tool: string;
  /** Text goes to the loop as it is, so it can be broken JSON. */
  args?: Record<string, unknown> | string;
}

/** An answer, a call, several calls at once, or a structured answer. */
export type ScriptedReply = string | ScriptedCall | ScriptedCall[] | { output: unknown };

export interface ScriptedModel extends Model {
  /** What the model was asked, in order. */
  readonly requests: ModelRequest[];
}

/** A model that says what it is told to: the next of `script`, or what `script` makes of the request. */
export function scriptedModel(
  script: ScriptedReply[] | ((request: ModelRequest, index: number) => ScriptedReply),
): ScriptedModel {
  const requests: ModelRequest[] = [];
  return {
    name: 'scripted',
    accepts: ['image', 'pdf'],
    timeoutMs: 60_000,
    retry: { attempts: 4, initialMs: 1_000, maxMs: 60_000 },
    cost: () => 0,
    requests,
    complete(request) {
      const index = requests.push(request) - 1;
      const reply = Array.isArray(script) ? script[index] : script(request, index);
      if (reply === undefined) throw new ModelError('bad_request', `The script has no reply number ${index + 1}.`);
      if (typeof reply === 'string') return Promise.resolve({ text: reply, calls: [] });
      if ('output' in reply) return Promise.resolve({ text: JSON.stringify(reply.output), calls: [] });
      return Promise.resolve({
        text: '',
        calls: [reply].flat().map(({ tool, args }) => ({ name: tool, arguments: args })),
      });
    },
  };
}
