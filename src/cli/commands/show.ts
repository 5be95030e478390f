import type { RunEvent } from '../../client';
import { card, howToAnswer } from '../render/approval-card';
import { block, elapsed, joined, line, time } from '../render/format';
import { eventLines } from '../render/event-lines';
import { fileLines } from '../render/file-lines';
import { isSubAgent } from '../session/sub-agent';
import { withRuns } from '../session/temporal';
import { type Line, printJson, printLines } from '../render/terminal';
import { howToGoOn } from '../render/how-to-go-on';
import { howToEnd, waitLines } from '../render/wait-lines';

export const show = (id: string, { json }: { json?: boolean }): Promise<void> =>
  withRuns(async (client) => {
    const run = client.get(id);
    const summary = await run.describe();
    const context = await run.context();
    const events: RunEvent[] = [];
    for await (const event of run.events({ follow: false })) events.push(event);
    const [approvals, waits, stalled] = await Promise.all([run.approvals(), run.waits(), run.whyStalled()]);
    if (json) return printJson({ ...summary, context, approvals, waits, stalled, events });

    const { agent, state, startedAt, endedAt } = summary;
    const took = endedAt && `took ${elapsed(+new Date(endedAt) - +new Date(startedAt))}`;
    printLines([line(joined(`Run ${id} of ${agent}`, state, `started ${time(startedAt)}`, took), 'bold')]);
    if (Object.keys(context).length > 0) printLines([line(`Context: ${JSON.stringify(context)}`)]);
    for (const event of withoutHeldStarts(events)) {
      const lines = [...eventLines(event, { runId: id, whole: true }), ...fullTextOf(event)];
      const stamp = time(event.at).slice(11, 19);
      printLines(lines.map(({ text, style }, row) => ({ text: `${(row ? '' : stamp).padEnd(9)}${text}`, style })));
    }
    for (const approval of approvals) printLines([...card(approval), ...howToAnswer(approval)]);
    for (const wait of waits) printLines([...waitLines(wait, `Run ${wait.runId}`), ...howToEnd(wait)]);
    if (stalled) printLines([line(stalled, 'yellow')]);
    const last = events.at(-1);
    if (endedAt && last?.type === 'end') printLines(howToGoOn(last.ending, await isSubAgent(client, id)));
  });

/** A call that a pause held did not begin at its `tool_start`. */
function withoutHeldStarts(events: RunEvent[]): RunEvent[] {
  const held = new Set<string>();
  for (const event of events) {
    if (event.type === 'wait' && event.wait.type === 'paused') held.add(`${event.runId} ${event.wait.callId}`);
    if (event.type === 'decision' && event.paused) held.add(`${event.runId} ${event.callId}`);
  }
  return events.filter((each) => each.type !== 'tool_start' || each.undo || !held.has(`${each.runId} ${each.callId}`));
}

/** The task, the model's text and a structured answer, which a live run prints apart from its event lines. */
function fullTextOf(event: RunEvent): Line[] {
  if (event.type === 'start') {
    return [
      line(joined(`Task of ${event.agent}`, event.thread && `thread ${event.thread}`)),
      ...block(event.input),
      ...fileLines(event.files),
    ];
  }
  if (event.type === 'model' && event.text.trim()) return block(event.text);
  if (event.type === 'end' && 'output' in event.ending && typeof event.ending.output !== 'string') {
    return block(JSON.stringify(event.ending.output, null, 2));
  }
  return [];
}
