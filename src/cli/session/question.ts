import { type AgentClient, type AgentRun, SendError, type WaitEvent } from '../../client';
import { say, sayLines } from '../render/terminal';
import { howToEnd } from '../render/wait-lines';
import { answerAtTerminal } from './prompt';

/** Has a question answered here if it can, and otherwise says how to end the wait from elsewhere. */
export async function attendWait(client: AgentClient, root: AgentRun, event: WaitEvent, stop: AbortSignal) {
  const { wait } = event;
  const commands = howToEnd(wait);
  const run = client.get(wait.runId);
  if (commands.length === 0 || !(await run.waits()).some(({ id }) => id === wait.id)) return;

  const ended = new AbortController();
  const signal = AbortSignal.any([stop, ended.signal]);
  const end = () => ended.abort();
  try {
    if (wait.type === 'question') {
      void untilEnded(root, event, signal).then(end, end);
      if (await answer(run, signal)) return;
    }
    if (!signal.aborted) sayLines([{ text: 'The run waits. From another terminal:' }, ...commands]);
  } finally {
    end();
  }
}

/** False if nobody answers here. */
async function answer(run: AgentRun, signal: AbortSignal): Promise<boolean> {
  for (;;) {
    const text = await answerAtTerminal(signal);
    if (text === undefined) return false;
    try {
      await run.send(text);
      return true;
    } catch (error) {
      if (!(error instanceof SendError)) throw error;
      say(error.message, 'red');
      if (error.code === 'ended') return true;
    }
  }
}

async function untilEnded(run: AgentRun, { wait, cursor }: WaitEvent, signal: AbortSignal): Promise<void> {
  for await (const event of run.events({ after: cursor, signal })) {
    if (event.type === 'wait_ended' && event.wait.id === wait.id) return;
    if (event.type === 'end' && event.runId === wait.runId) return;
  }
}
