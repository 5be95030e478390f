import type { RunInfo } from '../../agent/middleware';
import type { JsonSchema, Schema, StandardSchema } from '../../agent/schema/types';
import type { ToolContext } from '../../agent/tool';

/** What `fromTool` needs of another library's tool. `args` have been through `input`. */
export interface ForeignTool {
  name?: string;
  description?: string;
  input: Schema;
  needsApproval?: boolean | ((args: unknown, run: RunInfo) => Promise<boolean>);
  run: (args: unknown, call: ToolContext) => Promise<unknown>;
}

/** A schema that checks as `schema` does, and is shown as `json`. */
export function shownAs(json: JsonSchema, schema: StandardSchema): StandardSchema {
  const { version, vendor, validate } = schema['~standard'];
  const standard = { version, vendor, validate, jsonSchema: { input: () => json } };
  return { '~standard': standard };
}

/** A failure that a tool reports in its result. It is no `ToolError`, since it does not prove that nothing happened. */
export const reportedFailure = (report: unknown): Error =>
  new Error(typeof report === 'string' ? report : JSON.stringify(report));
