/** Reads a LangChain tool by its shape. */
import { z } from 'zod';
import { DefinitionError } from '../../agent/definition';
import { isStandard } from '../../agent/schema/read';
import type { JsonSchema, Schema } from '../../agent/schema/types';
import { isObject } from '../../text';
import { type ForeignTool, reportedFailure, shownAs } from './foreign-tool';

export interface LangChainTool {
  name: string;
  description: string;
  schema: Schema;
  invoke(input: unknown, config: object): Promise<unknown>;
  /** What each subclass implements. It takes parsed arguments. */
  _call(input: unknown, runManager: unknown, config: object): unknown;
}

const STRING_INPUT = { type: 'object', properties: { input: { type: 'string' } } };

/** A tool that takes a string has the zod 3 schema `z.object({ input }).transform(…)`, which LangChain has written. */
function takesString(schema: object): boolean {
  const shape = (schema as { innerType?: () => { shape?: object } }).innerType?.().shape;
  return Object.keys(shape ?? {}).join() === 'input';
}

function schemaOf(what: string, schema: Schema, shown?: JsonSchema): Schema {
  if (!isStandard(schema)) return shown ?? schema;
  const json = shown ?? (takesString(schema) ? STRING_INPUT : undefined);
  if (json) return shownAs(json, schema);
  if (schema['~standard'].vendor === 'zod' && !('_zod' in schema))
    throw new DefinitionError(
      `Invalid ${what}: zod 3 gives no JSON Schema; add \`jsonSchema: toJsonSchema(tool.schema)\`, ` +
        'with the function of @langchain/core/utils/json_schema.',
    );
  return schema;
}

export function fromLangChain(what: string, tool: LangChainTool, shown?: JsonSchema): ForeignTool {
  return {
    name: tool.name,
    description: tool.description,
    input: schemaOf(what, tool.schema, shown),
    async run(args, { idempotencyKey: id, signal, context }) {
      // Given to `invoke`, this would turn the result into text.
      const toolCall = { type: 'tool_call', id, name: tool.name, args };
      // `invoke` runs the tool's callbacks, and would parse the arguments a second time.
      const parsingNothing = Object.assign(Object.create(tool) as LangChainTool, {
        schema: z.unknown(),
        _call: (_: unknown, runManager: unknown, config: object) =>
          tool._call(args, runManager, { ...config, toolCall, toolCallId: id }),
      });
      const result = await parsingNothing.invoke(args, { signal, context });
      if (!isObject(result) || !('tool_call_id' in result && 'lc_direct_tool_output' in result)) return result;
      if (result.status === 'error') throw reportedFailure(result.content);
      return result.content;
    },
  };
}
