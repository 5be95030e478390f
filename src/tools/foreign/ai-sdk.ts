/** Reads a tool of the AI SDK, versions 6 and 7, by its shape. */
import { randomUUID } from 'node:crypto';
import type { StandardSchemaV1 } from '@standard-schema/spec';
import { DefinitionError } from '../../agent/definition';
import { ToolError } from '../../agent/errors';
import type { RunInfo } from '../../agent/middleware';
import { isStandard, toParser } from '../../agent/schema/read';
import type { JsonSchema, Schema, StandardSchema } from '../../agent/schema/types';
import { isObject } from '../../text';
import { type ForeignTool, reportedFailure, shownAs } from './foreign-tool';
import { type ModelOutput, resultOf } from './model-output';

type Validation = { success: true; value: unknown } | { success: false; error: Error };

/** What `jsonSchema()` and `zodSchema()` give. */
interface Wrapped {
  jsonSchema: JsonSchema;
  validate?: (value: unknown) => Validation | PromiseLike<Validation>;
}

type TheirSchema = StandardSchema | Wrapped | (() => Wrapped);

export interface AiSdkTool {
  description?: unknown;
  inputSchema: TheirSchema;
  contextSchema?: TheirSchema;
  needsApproval?: boolean | ((input: unknown, options: object) => unknown);
  execute?: (input: unknown, options: object) => unknown;
  toModelOutput?: (call: { toolCallId: string; input: unknown; output: unknown }) => ModelOutput | Promise<ModelOutput>;
}

function schemaOf(what: string, given: TheirSchema, shown?: JsonSchema): Schema {
  if (isStandard(given)) return shown ? shownAs(shown, given) : given;
  const wrapped = typeof given === 'function' ? given() : given;
  const json = shown ?? wrapped?.jsonSchema;
  if (!isObject(json) || 'then' in json)
    throw new DefinitionError(`Invalid ${what}: its schema has no JSON Schema at hand; give it as \`jsonSchema\`.`);
  const { validate } = wrapped;
  if (!validate) return json;
  const standard: StandardSchemaV1.Props = {
    version: 1,
    vendor: 'ai',
    async validate(value) {
      const result = await validate(value);
      if (result.success) return { value: result.value };
      const { issues, message } = result.error as Error & Partial<StandardSchemaV1.FailureResult>;
      return { issues: issues ?? [{ message }] };
    },
  };
  return shownAs(json, { '~standard': standard });
}

/** Of a tool that streams its progress, the last value is the result. */
async function finalOutput(returned: unknown, signal: AbortSignal): Promise<unknown> {
  if (!(Symbol.asyncIterator in Object(returned))) return returned;
  let last: unknown;
  for await (last of returned as AsyncIterable<unknown>) signal.throwIfAborted();
  return last;
}

export function fromAiSdk(what: string, tool: AiSdkTool, shown?: JsonSchema): ForeignTool {
  const { description, needsApproval, contextSchema } = tool;
  if (typeof tool.execute !== 'function')
    throw new DefinitionError(
      `Invalid ${what}: it has no \`execute\`, so a browser or a provider runs it, and a worker cannot.`,
    );
  // No model is shown the context, so its schema needs no JSON Schema.
  const ofContext = isStandard(contextSchema)
    ? shownAs({}, contextSchema)
    : contextSchema && schemaOf(what, contextSchema);
  const contextParser = ofContext && toParser(`contextSchema of ${what}`, ofContext);

  async function optionsFor(toolCallId: string, run: RunInfo) {
    const parsed = await contextParser?.safeParseAsync(run.context);
    if (parsed?.error) throw new ToolError('failed', "The run's context does not fit the tool's contextSchema.");
    const context = parsed ? parsed.data : run.context;
    return { toolCallId, messages: [], context, experimental_context: context };
  }

  return {
    description: typeof description === 'function' ? undefined : ((description as string | undefined) ?? ''),
    input: schemaOf(what, tool.inputSchema, shown),
    needsApproval:
      typeof needsApproval === 'function'
        ? async (args, run) => Boolean(await needsApproval.call(tool, args, await optionsFor(randomUUID(), run)))
        : Boolean(needsApproval),
    async run(input, call) {
      const { idempotencyKey: toolCallId, signal } = call;
      const options = { ...(await optionsFor(toolCallId, call)), abortSignal: signal };
      const output = await finalOutput(tool.execute!(input, options), signal);
      // The AI SDK's MCP client returns a server's error.
      if (isObject(output) && output.isError === true) throw reportedFailure(output.content ?? output);
      if (!tool.toModelOutput) return output;
      let shownOutput;
      try {
        shownOutput = await tool.toModelOutput({ toolCallId, input, output });
      } catch (error) {
        // With the error as its cause, this could pass for a refusal of a call that has run.
        throw reportedFailure(`The tool ran, and then its toModelOutput failed: ${String(error)}`);
      }
      return resultOf(shownOutput);
    },
  };
}
