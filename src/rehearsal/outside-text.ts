/** Marks recorded text as today's agent would have marked it, had it been the one that read it. */
import { factsOfResult } from '../activities/tool/untrusted';
import type { Agent, AgentTool } from '../agent/agent';
import type { Tool } from '../agent/tool';
import { type Facts, factsField, type JsonObject, MAX_BYTES, type Message, type TextMessage } from '../protocol';
import { SKIPPED_FOR_NEW_MESSAGE } from '../workflows/call';
import type { RecordedCall } from './recording';

type Recorded = Pick<RecordedCall, 'result' | 'isText' | 'origins'>;

function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** A result that was cut to fit has lost its fields, so it keeps the origins that the recorded run found in them. */
export function factsOfRecorded(
  tool: Tool,
  args: JsonObject,
  { result = '', isText, origins }: Recorded,
  maxBytes: number = MAX_BYTES.result,
): Facts | undefined {
  const value = isText ? result : parsed(result);
  const facts = factsOfResult(tool, args, value, maxBytes);
  const hasExceptions = typeof tool.definition.untrusted === 'object';
  return value === undefined && hasExceptions && origins ? { ...facts, origins } : facts;
}

/** A thread keeps the marks that it has, whatever today's agent says. The loop itself marks input and files. */
export function withTodaysMarks(agent: Agent, messages: Message[]): Message[] {
  if (!agent.untrusted) return messages;
  let unanswered: { name: string; args: JsonObject }[] = [];
  return messages.map((message) => {
    if (message.role === 'assistant') unanswered = [...(message.calls ?? [])];
    const call = message.role === 'tool' ? unanswered.shift() : undefined;
    const tool = call && agent.tools.get(call.name);
    if (!tool || message.role === 'assistant' || message.facts?.untrusted !== undefined) return message;
    return { ...message, ...factsField({ ...message.facts, ...markOf(tool, call.args, message) }) };
  });
}

function markOf(tool: Tool, args: JsonObject, { content, error, facts }: TextMessage): Facts | undefined {
  if (error?.kind === 'rejected' || content === SKIPPED_FOR_NEW_MESSAGE.content) return undefined;
  if (!tool.policy.agent) return factsOfRecorded(tool, args, { result: content, isText: error && true });
  if (facts?.byModel) return undefined;
  // The thread does not say what the sub-agent had read.
  return { byModel: true, ...((tool as AgentTool).agent.untrusted && { untrusted: tool.name }) };
}
