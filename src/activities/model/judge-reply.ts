/** Decides what a reply is: calls, an answer, a problem to feed back, or a refusal. */
import type { Agent } from '../../agent/agent';
import { FIND_TOOLS } from '../../agent/find-tools';
import type { RunInfo } from '../../agent/middleware';
import type { ModelReply } from '../../agent/model';
import { ANSWER_TOOL, type AnswerFormat } from '../../agent/output';
import {
  type AssistantMessage,
  type Failure,
  type FailureKind,
  type JsonObject,
  MAX_BYTES,
  type Message,
  type ModelCall,
  type PreparedCall,
  type ReplyProblem,
  type Verdict,
} from '../../protocol';
import { clip, isObject, jsonBytes } from '../../text';
import { BROKEN_ARGUMENTS, parseArguments, validate } from '../tool/arguments';
import { parseJson } from '../tool/json';
import { meantName } from '../tool/repairs';
import { lastWords } from './last-words';
import { withoutThinking, writesCall } from './reply-text';
import { errorText } from '../error-text';
import { refusal } from '../open';
import { prepareCall, withKnownFailures } from '../tool/prepare-call';
import { offeredTools, searchableTools } from '../offered-tools';
import { toJson } from '../tool/result';
import type { CheckTargets } from '../tool/targets';

export interface Judged {
  message: AssistantMessage;
  verdict: Verdict;
}

const MAX_CALLS = 500;
const MAX_PREVIEW_BYTES = 16_000;
const CALL_AS_TEXT = `The reply has a tool call written as text, so nothing ran. Use the tool-calling interface. \
If you only meant to quote a call, put it in a code fence and say what it is.`;

/** The model has guessed the arguments, and may have their units wrong. Its call gets the tool offered from now on. */
const NOT_YET_OFFERED: Failure = {
  kind: 'not_run',
  message: "The call did not run, because you had not been given this tool's definition.",
  hint: 'You have it now. Read it, and make the call again if it fits.',
};

/** It has `args`, or else a `problem`. */
interface ReadCall {
  name: string;
  args?: JsonObject;
  problem?: string;
}

const said = (content: string): AssistantMessage => ({ role: 'assistant', content });
const problem = (kind: ReplyProblem, message: string): Verdict => ({
  type: 'problem',
  kind,
  message: errorText(message),
});
const legalName = (name: string) => name.replace(/[^\w-]/g, '_').slice(0, 64) || 'unnamed';

export async function judgeReply(
  agent: Agent,
  call: ModelCall,
  transcript: Message[],
  reply: ModelReply,
  run: RunInfo,
  checkTargets?: CheckTargets,
): Promise<Judged> {
  const { flaw, native } = reply;
  // Beside calls the thinking stays, since some models need it back to go on.
  const text = reply.calls.length > 0 && !call.purpose ? reply.text : withoutThinking(reply.text);
  const unusable = (verdict: Verdict): Judged => ({ message: said(clip(text, 2_000)), verdict });
  if (flaw?.type === 'refused') return unusable(refusal('model_refused', `The model refused: ${flaw.message}`));
  if (flaw?.type === 'filtered') return unusable(refusal('content_filtered', flaw.message));
  if (flaw?.type === 'malformed') return unusable(problem('parse_error', flaw.message));

  // Hidden tools count too, so that a call of one is never taken for a call of another.
  const names = [...agent.tools.keys(), ...(agent.answer ? [ANSWER_TOOL] : [])];
  // A call that the model makes when it was offered no tools does not run.
  const calls = (call.purpose ? [] : reply.calls).map(({ name, arguments: raw }, index, all): ReadCall => {
    // A server may close the JSON of a call that was cut off, which makes it valid and wrong.
    const cutOff = flaw !== undefined && index === all.length - 1;
    return { name: meantName(name, names) ?? name, ...(cutOff ? BROKEN_ARGUMENTS : parseArguments(raw)) };
  });
  const message = said(text);
  if (calls.length > 0) message.calls = calls.map(({ name, args = {} }) => ({ name: legalName(name), args }));
  if (calls.length > MAX_CALLS || jsonBytes(message) > MAX_BYTES.reply) {
    const limits = `${MAX_CALLS} calls and ${MAX_BYTES.reply} bytes`;
    return unusable(
      problem('parse_error', `The reply is over the limit of ${limits}, so nothing ran. Send less at once.`),
    );
  }
  if (calls.length === reply.calls.length && text === reply.text && jsonBytes(native) <= MAX_BYTES.reply)
    message.native = native;

  const answer = call.purpose === 'summary' ? undefined : agent.answer;
  const answers = answer ? calls.filter(({ name }) => name === ANSWER_TOOL) : [];
  if (answers.length > 1)
    return {
      message,
      verdict: problem('multiple_outputs', `The reply has ${answers.length} answers, so nothing ran.`),
    };
  if (calls.length > 0 && calls.every(({ args }) => !args))
    return { message, verdict: problem('parse_error', calls[0]!.problem!) };
  if (answer && answers.length === 1 && calls.length === 1) return judgeAnswer(answer, [answers[0]!.args!], message);
  if (calls.length > 0)
    return {
      message,
      verdict: { type: 'calls', calls: await prepareAll(agent, call, transcript, calls, run, checkTargets) },
    };

  if (flaw) return unusable(problem('cut_off_reply', 'The reply was cut off at the limit on output tokens.'));
  if (!text.trim()) {
    const output = writesCall(reply.text, names) ? undefined : lastWords(agent, call, transcript);
    if (output !== undefined) return { message: said(''), verdict: { type: 'answer', output } };
    return unusable(
      problem('empty_reply', reply.text.trim() ? 'The reply had only thinking.' : 'The reply was empty.'),
    );
  }
  if (call.purpose !== 'summary' && names.length > 0 && writesCall(text, names) && !isShapedLike(answer, text))
    return unusable(problem('parse_error', CALL_AS_TEXT));
  const plain: Judged = { message, verdict: { type: 'answer' } };
  if (!answer) return plain;
  const judged = await judgeAnswer(answer, readings(answer, text), message);
  return judged.verdict.type === 'problem' && call.purpose === 'last_answer' ? plain : judged;
}

/** An agent's answer may itself describe a call, as a planner's does. */
function isShapedLike(format: AnswerFormat | undefined, text: string): boolean {
  const value = parseJson(text);
  const fields = format?.parameters.properties;
  if (!isObject(fields)) return false;
  if (Array.isArray(value)) return format!.wrapped && isObject(fields.value) && fields.value.type === 'array';
  return isObject(value) && Object.keys(value).every((key) => key in fields);
}

/** What a model can have meant by an answer that it wrote as text. */
function readings({ wrapped }: AnswerFormat, text: string): JsonObject[] {
  const value = parseJson(text);
  const objects = isObject(value) ? [value] : [];
  return wrapped ? [...objects, ...(value === undefined ? [] : [{ value }]), { value: text }] : objects;
}

async function judgeAnswer(format: AnswerFormat, candidates: JsonObject[], message: AssistantMessage): Promise<Judged> {
  const problems: string[] = [];
  for (const candidate of candidates) {
    const valid = await validate(format.input, candidate);
    if ('problem' in valid) {
      problems.push(valid.problem);
      continue;
    }
    const output = toJson(format.wrapped ? (valid.input as { value: unknown }).value : valid.input) ?? null;
    // Kept as text, since a call would need a result before the thread's next message.
    return { message: said(JSON.stringify(output)), verdict: { type: 'answer', output } };
  }
  const why = problems[0] ?? `it must be given by calling ${ANSWER_TOOL}`;
  return { message, verdict: problem('invalid_output', `The answer is not valid: ${why}.`) };
}

async function prepareAll(
  agent: Agent,
  call: ModelCall,
  transcript: Message[],
  calls: ReadCall[],
  run: RunInfo,
  checkTargets?: CheckTargets,
): Promise<PreparedCall[]> {
  const maxBytes = Math.min(MAX_PREVIEW_BYTES, Math.floor(MAX_BYTES.resultsOfReply / 2 / calls.length));
  const error = (kind: FailureKind, message: string) => ({ error: { kind, message: errorText(message, maxBytes) } });
  const offered = offeredTools(agent, call, transcript).map(({ name }) => name);
  const searchable = searchableTools(agent, call).map(({ name }) => name);
  const more = searchable.length > 0 ? ` Search for others with ${FIND_TOOLS}.` : '';
  const drafts = await Promise.all(
    calls.map(async ({ name, args, problem }) => {
      if (!offered.includes(name) && searchable.includes(name)) return { error: NOT_YET_OFFERED };
      if (!offered.includes(name))
        return error(
          'unknown_tool',
          `There is no tool "${clip(name, 64)}". Tools: ${offered.join(', ') || 'none'}.${more}`,
        );
      if (!args) return error('parse_error', problem!);
      const tool = agent.tools.get(name);
      return tool
        ? prepareCall(tool, args, run, maxBytes, { checkTargets })
        : error('not_run', 'Give the final answer on its own, after you have read the other results.');
    }),
  );
  return withKnownFailures(drafts, maxBytes);
}
