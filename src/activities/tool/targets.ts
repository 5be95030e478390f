/** Checks where a call acts against the conversation that the model had read when it made the call. */
import { z } from 'zod';
import type { Agent } from '../../agent/agent';
import type { RunInfo } from '../../agent/middleware';
import type { Tool } from '../../agent/tool';
import { type Message, type ReadyCall, tracksOrigins, withMark } from '../../protocol';
import { gather } from '../../protocol/gather';
import { plantedWithin } from '../../protocol/planted';
import { Trust } from '../../protocol/trust';
import { digestOfValue } from '../../protocol/values';
import { clip } from '../../text';
import { callUserCode, PATIENCE_MS } from '../deadline';

/** What one approval lists, and what it makes trusted, stays small. */
const MAX = { listed: 20, valueLength: 500, remembered: 100, forSubAgent: 200 };
/** An origin and a planted value, as JSON. */
const BYTES_PER_ORIGIN = 40;

const targetList = z.array(z.union([z.string(), z.number()]).nullish());

export type CheckTargets = (
  tool: Tool,
  input: unknown,
  maxBytes: number,
) => Promise<Pick<ReadyCall, 'targets' | 'untrusted' | 'checked' | 'facts'>>;

/** Undefined if the tool has no `targets` function, or if that threw, hung or gave no list of texts and numbers. */
export async function targetsOf({ definition }: Tool, input: unknown, run: RunInfo): Promise<string[] | undefined> {
  const { targets } = definition;
  if (typeof targets !== 'function') return undefined;
  const given = await callUserCode('targets', PATIENCE_MS.question, () => targets(input, run)).catch(() => {});
  const values = targetList.safeParse(given).data?.map((value) => String(value ?? ''));
  return values && [...new Set(values.filter(Boolean))];
}

const digestsOf = (values: string[] = []): string[] => values.slice(0, MAX.remembered).map(digestOfValue);

/** A person has chosen the targets of an edit, so they need no other origin. */
export const nameTargets =
  (run: RunInfo): CheckTargets =>
  async (tool, input) => ({ targets: digestsOf(await targetsOf(tool, input, run)) });

/** A thread may hold messages and results from before the agent or the tool was untrusted. */
function markedFor({ tools, untrusted }: Agent, transcript: Message[]): Message[] {
  let unanswered: string[] = [];
  return transcript.map((message) => {
    if (message.role === 'assistant') unanswered = (message.calls ?? []).map(({ name }) => name);
    if (message.role !== 'tool') return withMark(message, untrusted);
    const name = unanswered.shift() ?? '';
    if (message.error || !tools.get(name)?.policy.untrusted) return withMark(message, untrusted);
    return { ...message, facts: { ...message.facts, untrusted: message.facts?.untrusted ?? name } };
  });
}

/** Undefined for an agent that has no untrusted source, in a conversation that has no outside text. */
export function targetCheck(
  agent: Agent,
  transcript: Message[],
  instructions: string,
  run: RunInfo,
): CheckTargets | undefined {
  const messages = agent.untrusted ? markedFor(agent, transcript) : transcript;
  const outside = messages.flatMap((each) =>
    each.role !== 'assistant' && each.facts?.untrusted !== undefined
      ? { source: each.facts.untrusted, text: each.facts.onlyFiles ? '' : each.content }
      : [],
  );
  const source = outside[0]?.source;
  if (!agent.untrusted && !tracksOrigins(messages)) return undefined;

  const isRead = (name: string) => agent.tools.get(name)?.policy.effect === 'read';
  let trust: Trust | undefined;
  const readTrust = () => (trust ??= new Trust([instructions, JSON.stringify(run.context)], isRead).read(messages));
  const isTrusted = (value: string) => readTrust().has(value);
  const listed = (value: string) => {
    const lower = value.toLowerCase();
    const firstSeen = outside.find(({ text }) => text.toLowerCase().includes(lower))?.source;
    return { value: clip(value, MAX.valueLength), ...(firstSeen !== undefined && { firstSeen }) };
  };

  const check = async (tool: Tool, input: unknown): ReturnType<CheckTargets> => {
    const stated = tool.definition.targets;
    if (stated === 'none' || (stated === undefined && isRead(tool.name))) return {};
    const values = await targetsOf(tool, input, run);
    const targets = stated && digestsOf(values);
    if (source === undefined) return { targets };
    const lacking = values?.filter((value) => !isTrusted(value)) ?? [];
    // A side effect whose targets are all left out may act on everything, as a delete with no filter does.
    const isKnown = values !== undefined && (values.length > 0 || isRead(tool.name));
    if (isKnown && lacking.length === 0) return { targets, checked: true };
    return { targets, checked: true, untrusted: { source, values: lacking.slice(0, MAX.listed).map(listed) } };
  };

  return async (tool, input, maxBytes) => {
    if (tool.policy.agent) {
      const max = Math.min(MAX.forSubAgent, Math.floor(maxBytes / BYTES_PER_ORIGIN));
      const origins = gather(readTrust(), JSON.stringify(input), max);
      const planted = plantedWithin(readTrust().planted, max);
      return { facts: { byModel: true, untrusted: source, origins, planted, gathered: true } };
    }
    const forKey = source !== undefined && tool.policy.sharedKey && { facts: { untrusted: source } };
    return { ...(await check(tool, input)), ...forKey };
  };
}

/** Whether `changed` acts only where `original` does. */
export async function keepsTargets(tool: Tool, original: unknown, changed: unknown, run: RunInfo): Promise<boolean> {
  const [before, after] = await Promise.all([targetsOf(tool, original, run), targetsOf(tool, changed, run)]);
  if (!before || !after) return false;
  const known = new Set(before.map(digestOfValue));
  return after.every((value) => known.has(digestOfValue(value))) && (after.length > 0 || before.length === 0);
}
