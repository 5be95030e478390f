/** What a run says of itself after its end. Temporal answers such a query by replaying the run, which changes nothing. */
import { digestOfMessages, type Message, type RetryAnswer, type RunEnding, taskOf } from '../../protocol';
import { isValid } from '../call';
import { factsOfLost } from '../calls/sub-agent-facts';
import { newestWithin } from '../policy/compaction';
import { conversationLeft } from '../thread/leave';
import { endingOf } from './close';
import { failure } from './conclusion';
import { Run } from './run';
import type { Checkpoint } from './state';

const TERMINATED = failure('terminated', 'The run was terminated.');
const IN_FLIGHT = 'The run was terminated during this call, so it may or may not have happened.';
const GO_ON = 'The run was interrupted, and now goes on. Carry on with the task from where it stands.';

/** The run with its ending. If it has none it was terminated, and this is a copy in which every call has a result. */
export function asEnded(run: Run): [Run, RunEnding] {
  if (run.ended) return [run, run.ended.ending];
  const copy = new Run(run.host, run.input, run.save());
  const { ledger, transcript } = copy;
  // The call in flight may have met outside text, which a notice of its outcome would quote.
  const call = run.calls.open?.left.find(isValid);
  const facts = call?.facts?.byModel ? factsOfLost(call.tool) : call?.policy.untrusted && { untrusted: call.tool };
  if (ledger.recordTermination(run.ledger) && transcript.awaitsResults)
    transcript.appendFailure('tool', { kind: 'unknown_outcome', message: IN_FLIGHT }, facts);
  while (transcript.awaitsResults)
    transcript.appendFailure('tool', { kind: 'not_run', message: 'The call has no result: the run was terminated.' });
  return [copy, endingOf(copy, TERMINATED)];
}

export function retryAnswerOf(run: Run, executionId: string, wasReset: boolean): RetryAnswer {
  if (run.depth > 0) return { type: 'refused', because: 'sub_agent' };
  if (!run.ended) return { type: 'refused', because: 'open' };
  const { ending, at: endedAt } = run.ended;
  if (ending.status === 'completed') return { type: 'refused', because: 'completed' };
  if ('code' in ending && ending.code === 'terminated') return { type: 'refused', because: 'terminated' };

  const checkpoint = checkpointOfEnded(run, ending, wasReset);
  return {
    type: 'ready',
    input: run.hasBegun ? { ...run.input, input: taskOf(run.input.input) } : run.input,
    carried: {
      checkpoint: { ...checkpoint, messages: withGoOn(checkpoint.messages) },
      retry: { of: executionId, after: ending.status, endedAt },
    },
    threadDigest: checkpoint.state.leftOnThread?.digest,
  };
}

/** What the next execution of an ended run starts from. */
export function checkpointOfEnded(run: Run, ending: RunEnding, wasReset: boolean): Checkpoint {
  const { version, state, messages, earlier } = run.save();
  const leftOnThread =
    run.hasTurn && run.hasBegun
      ? { digest: digestOfMessages(conversationLeft(run, ending), earlier?.digest), usage: state.usage }
      : state.leftOnThread;
  // What ended the run is forgotten. What it has done and spent is kept.
  const afresh = {
    stop: undefined,
    failedSteps: 0,
    unusableReplies: 0,
    repeats: [],
    outages: {},
    undoOnCancel: undefined,
  };
  return {
    version,
    state: {
      ...state,
      ...afresh,
      window: { gauge: state.window.gauge },
      wasReset: state.wasReset || wasReset,
      thread: undefined,
      leftOnThread,
    },
    ...(run.hasBegun ? { messages: newestWithin(messages, run.rules), earlier } : { messages: [] }),
  };
}

/** A model that has given its last answer, or has read that the run is ending, needs to be told to go on. */
function withGoOn(messages: Message[]): Message[] {
  const last = messages.at(-1);
  const thinksItIsOver = last?.role === 'assistant' || last?.error?.kind === 'not_run';
  return thinksItIsOver ? [...messages, { role: 'user', content: GO_ON, notice: true }] : messages;
}
