/** `holdfast`: what an agents file is written with. */
export { type Agent, type AgentDefinition, defineAgent, type ModelBudget } from './agent/agent';
export { DefinitionError } from './agent/definition';
export { ModelError, ToolError, type ToolErrorOptions } from './agent/errors';
export type { Middleware, MiddlewareModelRequest, MiddlewareToolCall, RunInfo } from './agent/middleware';
export type { BilledTokens, Model, ModelMessage, ModelReply, ModelRequest, ToolSpec } from './agent/model';
export { type Money, money } from './agent/money';
export type { RetryOptions } from './agent/retry';
export type { JsonSchema, Schema } from './agent/schema/types';
export { agentTool, type AgentToolOptions } from './agent/sub-agent';
export {
  type ApprovalTerms,
  defineTool,
  type Quota,
  type Reconciled,
  type Tool,
  type ToolContext,
  type ToolDefinition,
} from './agent/tool';
export {
  askUser,
  type AskUserOptions,
  sleepTool,
  type SleepToolOptions,
  waitForEvent,
  type WaitForEventOptions,
} from './agent/wait-tools';
export type { FileInput } from './files/input';
export { type WithFiles, withFiles } from './files/with-files';
export type { ModelOptions } from './models/adapter';
export { aiSdk, type AiSdkModel, type AiSdkOptions } from './models/ai-sdk/ai-sdk';
export type { PerRun } from './models/credentials';
export { openai, type OpenAIOptions } from './models/openai/openai';
export type { Price } from './models/prices';
export type {
  Approval,
  ApprovalOutcome,
  Decision,
  Duration,
  Effect,
  Failure,
  FailureKind,
  FileKind,
  FileRef,
  Json,
  JsonObject,
  KeyScope,
  Labels,
  Limits,
  OnFailure,
  OnLimit,
  RunContext,
  RunEnding,
  ThreadLimits,
  ToolErrorKind,
} from './protocol';
export { fromTool, type FromToolOptions } from './tools/from-tool';
export { type McpHeaders, type McpOptions, type McpToolContext, type McpToolOptions, mcpTools } from './tools/mcp';
export { type WorkspaceOptions, workspaceTools } from './tools/workspace';
export type { Executor, Program, SandboxOptions, SandboxRules } from './tools/workspace/sandbox/options';
