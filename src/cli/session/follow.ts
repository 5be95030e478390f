import { cutPromptWarning } from '../../activities/model/cut-prompt';
import { type AgentClient, type AgentRun, type ApprovalEvent, DecisionError } from '../../client';
import type { RunEnding } from '../../protocol';
import { card, howToAnswer } from '../render/approval-card';
import { LiveText } from '../render/live-text';
import type { Decider } from './prompt';
import { endingLines, eventLines } from '../render/event-lines';
import { print, printJson, say, sayLines } from '../render/terminal';
import { attendWait } from './question';
import { reportStalls } from './watchdog';

export interface FollowOptions {
  signal: AbortSignal;
  decider: Decider;
}

export interface Followed {
  ending: RunEnding;
  /** The last reply, if the progress showed it. */
  shown?: string;
}

/** Shows a run from its start to its end, and has its approvals and questions answered. Undefined if `signal` aborts first. */
export async function follow(
  client: AgentClient,
  run: AgentRun,
  options: FollowOptions,
): Promise<Followed | undefined> {
  const done = new AbortController();
  const signal = AbortSignal.any([options.signal, done.signal]);
  const text = new LiveText();
  let ending: RunEnding | undefined;
  let warnedOfCut = false;
  try {
    // Reading on to the stream's end lets the workflow close before the caller stops its worker.
    for await (const event of run.events({ signal })) {
      const own = event.runId === run.id;
      text.take(event);
      if (own && event.type === 'start') void reportStalls(client, run, event.thread, signal);
      if (own && (event.type === 'retried' || event.type === 'undo_requested') && ending) {
        sayLines(endingLines(ending));
        ending = undefined;
      }
      if (own && event.type === 'end') ending = event.ending;
      else if (event.type === 'approval') await askForDecision(client, run, event, { ...options, signal });
      else sayLines(eventLines(event, { runId: run.id }));
      if (event.type === 'wait') await attendWait(client, run, event, signal);
      if (event.type === 'model' && event.usage?.promptCut && !warnedOfCut) {
        warnedOfCut = true;
        say(cutPromptWarning(event.model, event.usage), 'yellow');
      }
    }
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    done.abort();
  }
  return ending && { ending, shown: text.shown };
}

async function askForDecision(
  client: AgentClient,
  root: AgentRun,
  event: ApprovalEvent,
  options: FollowOptions,
): Promise<void> {
  const run = client.get(event.runId);
  const approval = (await run.approvals()).find(({ id }) => id === event.approval.id);
  if (!approval) return;
  // The run's own task and words are on the screen already.
  sayLines(card(run.id === root.id ? { ...approval, task: undefined, said: undefined } : approval));

  const decided = new AbortController();
  const signal = AbortSignal.any([options.signal, decided.signal]);
  const end = () => decided.abort();
  void untilDecided(root, event, signal).then(end, end);
  try {
    for (;;) {
      const decision = await options.decider(approval, signal);
      if (!decision) break;
      try {
        await run.decide(approval.id, decision);
        const needsMore = approval.approvers && (await run.approvals()).some(({ id }) => id === approval.id);
        if (needsMore) break;
        return;
      } catch (error) {
        if (!(error instanceof DecisionError)) throw error;
        say(error.message, 'red');
        if (error.code === 'not_pending') return;
        if (error.code === 'unauthorized' || error.code === 'already_approved') break;
      }
    }
    if (!signal.aborted) sayLines([{ text: 'The run waits. Answer from another terminal:' }, ...howToAnswer(approval)]);
  } finally {
    end();
  }
}

async function untilDecided(run: AgentRun, { approval, cursor }: ApprovalEvent, signal: AbortSignal): Promise<void> {
  for await (const event of run.events({ after: cursor, signal })) {
    if (event.type === 'decision' && event.approvalId === approval.id) return;
    if (event.type === 'end' && event.runId === approval.runId) return;
  }
}

export function printEnding({ ending, shown }: Followed, json?: boolean): void {
  if (json) printJson(ending);
  else if ('output' in ending) {
    const { output } = ending;
    const onScreen = process.stdout.isTTY && process.stderr.isTTY && output === shown;
    if (typeof output !== 'string') printJson(output);
    else if (!onScreen) print(output);
  }
  sayLines(endingLines(ending));
}
