import type { StandardSchemaV1 } from '@standard-schema/spec';
import { DefinitionError } from '../agent/definition';
import { isStandard, toChecker } from '../agent/schema/read';
import type { JsonSchema, OutputOf, StandardSchema } from '../agent/schema/types';
import { defineTool, type Tool, type ToolDefinition } from '../agent/tool';
import { type AiSdkTool, fromAiSdk } from './foreign/ai-sdk';
import type { ForeignTool } from './foreign/foreign-tool';
import { fromLangChain, type LangChainTool } from './foreign/langchain';

type TheirTool = { inputSchema: unknown; execute?: unknown } | { name: string; schema: unknown; invoke: unknown };

type ArgsOf<Theirs> = [Theirs] extends [{ schema: infer Given }]
  ? [Given] extends [StandardSchema]
    ? OutputOf<Given>
    : Record<string, unknown>
  : [Theirs] extends [{ inputSchema: StandardSchema<infer Args> }]
    ? Args
    : [Theirs] extends [{ execute?: (args: infer Args, options: never) => unknown }]
      ? Args
      : unknown;

/** The options of `defineTool`. `needsApproval` adds to the tool's own, and cannot lift it. */
export interface FromToolOptions<Args = unknown> extends Partial<
  Omit<ToolDefinition<StandardSchemaV1<unknown, Args>>, 'input' | 'run'>
> {
  /** What the model is shown of a schema that gives no JSON Schema, as one of zod 3. */
  jsonSchema?: JsonSchema;
}

/** Makes a tool of one from the AI SDK or LangChain. It is a write unless `effect` says otherwise. */
export function fromTool<Theirs extends TheirTool>(theirs: Theirs, options?: FromToolOptions<ArgsOf<Theirs>>): Tool {
  const { jsonSchema, ...own } = (options ?? {}) as FromToolOptions;
  const name = own.name ?? (theirs as { name?: string } | undefined)?.name;
  const what = name === undefined ? 'fromTool' : `fromTool "${name}"`;
  const foreign = read(what, theirs, jsonSchema);
  const description = own.description ?? foreign.description;
  const refuse = (problem: string) => new DefinitionError(`Invalid ${what}: ${problem}.`);
  if (name === undefined) throw refuse('an AI SDK tool has no name, so give it one: fromTool(tool, { name })');
  if (description === undefined) throw refuse("the tool's description is a function, so give `description` as text");
  if ('input' in own || 'run' in own) throw refuse('`input` and `run` come from the tool; use defineTool for your own');
  const needsApproval = eitherNeeds(foreign.needsApproval, own.needsApproval);
  const tool = defineTool({
    ...own,
    name,
    description,
    needsApproval,
    input: foreign.input as StandardSchema,
    run: foreign.run,
  });
  if (isStandard(foreign.input)) return tool;
  // Its own library fills in no defaults, and an update would overwrite each field that the model left out.
  return { ...tool, definition: { ...tool.definition, input: toChecker(what, foreign.input) } };
}

function read(what: string, theirs: unknown, shown?: JsonSchema): ForeignTool {
  const has = (field: string) => field in Object(theirs);
  if (has('inputSchema')) return fromAiSdk(what, theirs as AiSdkTool, shown);
  if (has('schema') && has('_call')) return fromLangChain(what, theirs as LangChainTool, shown);
  throw new DefinitionError(
    `Invalid ${what}: expected a tool of the AI SDK, with \`inputSchema\`, or a StructuredTool of LangChain.`,
  );
}

type NeedsApproval = ToolDefinition['needsApproval'];

/** Ours comes first, since only it can name terms. */
function eitherNeeds(theirs: ForeignTool['needsApproval'], ours: NeedsApproval): NeedsApproval {
  if (typeof ours !== 'function') return ours || theirs || undefined;
  return async (args, run) =>
    (await ours(args, run)) || (typeof theirs === 'function' ? theirs(args, run) : Boolean(theirs));
}
