import { describeIssues } from '../../agent/definition';
import { validatorsWording } from '../../agent/schema/mistakes';
import type { WaitTool } from '../../agent/wait-tools';
import type { InputOf, OutputOf } from '../../protocol';
import type { Agents } from '../agents';
import { attemptFailed } from '../attempt';
import { errorText } from '../error-text';
import { callUserCode, PATIENCE_MS } from '../deadline';
import { clipResult, resultText } from './result';
import { factsOfResult } from './untrusted';

/** Checks an event's payload against the schema of the tool that waits for it, and words it for the model. */
export async function checkEvent(
  agents: Agents,
  event: InputOf<'holdfast.checkEvent'>,
): Promise<OutputOf<'holdfast.checkEvent'>> {
  const tool: WaitTool | undefined = agents.find(event.agent)?.tools.get(event.tool);
  if (!tool) throw attemptFailed('tool_changed', `The tool "${event.tool}" no longer exists.`);
  const { payload: schema } = tool;
  const parsed =
    schema &&
    (await callUserCode('Checking the payload', PATIENCE_MS.question, () =>
      schema.safeParseAsync(event.payload, { error: validatorsWording }),
    ));
  if (parsed?.error) return { problem: errorText(describeIssues(parsed.error)) };
  const payload = parsed ? parsed.data : event.payload;
  const text = payload === undefined ? 'The event came.' : `The event came, with this payload:\n${resultText(payload)}`;
  const facts = factsOfResult(tool, event.args ?? {}, payload, event.maxBytes);
  return { content: clipResult(text, event.maxBytes), facts };
}
