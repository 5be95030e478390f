/** What comes before and after the loop. */
import { MAX_BYTES, type RunEnding, type RunErrorCode, type ThreadLeave } from '../../protocol';
import { isId } from '../../text';
import type { Inheritance } from '../host/host';
import { CANCELLED, type Conclusion } from '../loop';
import { isOwn } from '../policy/effects';
import { narrow, narrowTools, remaining } from '../policy/limits';
import { BOOKKEEPING } from '../policy/schedule';
import type { Run } from './run';
import { undoEffects } from '../effects/undo';

/** A thread's memory travels as one payload, with its doubts. */
const MAX_THREAD_BYTES = MAX_BYTES.transcript * 1.5;

const failure = (code: RunErrorCode, message: string): Conclusion => ({ status: 'failed', code, message });

/** Records the agent's policy and takes over what the parent or the thread knows. Returns a conclusion if it cannot. */
export async function open(run: Run, inheritance?: Inheritance): Promise<Conclusion | undefined> {
  const { host, state, input } = run;
  const { budget = {}, toolsLeft = {}, ...inherited } = inheritance ?? {};
  Object.assign(state, inherited);

  const opened = await host.call('holdfast.open', input, BOOKKEEPING);
  if (opened.type !== 'ok') return failure('agent_code_failed', opened.message);
  if (opened.value.type === 'refused') return failure(opened.value.code, opened.value.message);
  const { policy } = opened.value;
  state.policy = policy;
  state.limits = narrowTools(narrow(policy.limits, budget), toolsLeft);

  if (input.thread !== undefined) {
    run.phase = 'queued';
    run.publish();
    const { thread } = input;
    const entered = await run.idle(() => host.enterThread(thread));
    if (entered.type === 'cancelled') return CANCELLED;
    if (entered.type !== 'ok')
      return failure('thread_unavailable', `Could not read thread "${input.thread}". ${entered.message}`);
    const { messages, usage, doubts } = entered.value;
    for (const message of messages) run.transcript.append(message);
    state.thread = { keep: messages.length };
    state.ledger = doubts;
    state.limits = narrow(state.limits, remaining(policy.threadLimits ?? {}, usage));
    run.phase = 'running';
  }

  const unpriced =
    state.limits.costUsd !== undefined && policy.models.find((model) => model.usdPerInputToken === undefined);
  if (unpriced)
    return failure(
      'price_unknown',
      `A costUsd limit needs the price of model "${unpriced.name}". Set its \`price\` option.`,
    );
  run.transcript.append({ role: 'user', content: input.input, task: true });
  return undefined;
}

export async function close(run: Run, conclusion: Conclusion): Promise<RunEnding> {
  const { host, input } = run;
  const undoes = conclusion.status === 'failed' || (conclusion.status === 'cancelled' && run.state.undoOnCancel);
  const undo = undoes ? await undoEffects(run) : undefined;
  if (undo?.undone.length) {
    const calls = undo.undone.slice(0, 50).map(({ tool, brief }) => `\n- ${tool} ${brief}`);
    run.transcript.append({
      role: 'user',
      content: `That run ended early, and these actions were undone:${calls.join('')}`,
    });
  }
  if (isId(input.thread)) await host.leaveThread(input.thread, { runId: host.runId, memory: memoryOf(run) });

  run.phase = conclusion.status;
  run.publish();
  const { runId, usage, unknownOutcomes } = run.status;
  const ending = { runId, ...conclusion, usage, unknownOutcomes, ...(undo && { undo }) };
  await run.note({ type: 'end', ending });
  return ending;
}

function memoryOf({ state: { thread, usage, ledger }, transcript, host }: Run): ThreadLeave['memory'] {
  if (!thread) return undefined;
  // A record of an earlier run that is in doubt no more tells the thread that a person has settled it.
  const spent = { usage, doubts: ledger.filter((record) => record.doubt || !isOwn(record, host.runId)) };
  if (transcript.bytes > MAX_THREAD_BYTES) return { ...spent, keep: Number.MAX_SAFE_INTEGER, messages: [] };
  const messages = transcript.messages.slice(thread.keep).map((message) => ({ ...message, task: undefined }));
  return { ...spent, keep: thread.keep, messages };
}
