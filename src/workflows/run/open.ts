/** What comes before the loop. */
import {
  type Facts,
  type Inheritance,
  noticeField,
  type RunPolicy,
  taskMessage,
  taskOf,
  type WaitOutcome,
} from '../../protocol';
import { watchOutcomes } from '../effects/outcomes';
import { BOOKKEEPING } from '../policy/schedule';
import { rewind } from '../thread/rewind';
import { takeTurn } from '../thread/turn';
import { checkVersion } from '../versions';
import { beginWait, endWait, pause } from '../waits/wait';
import { CANCELLED, type Conclusion, failure } from './conclusion';
import { joinBudgets } from './leases';
import type { Run } from './run';
import type { Carried } from './state';

const GO_ON_WITH_EARLIER = 'An earlier request was cancelled before it began. Carry it out now. It starts:';

/** Records the agent's policy and takes over what the caller or the thread knows. Returns a conclusion if it cannot. */
export async function open(run: Run, { inheritance, retry }: Carried = {}): Promise<Conclusion | undefined> {
  const { host, input, budget } = run;
  if (inheritance) {
    checkVersion('inheritance', inheritance);
    run.depth = inheritance.depth;
    run.callers = inheritance.callers ?? [];
    run.callersTools = inheritance.callersTools;
    run.ledger.inherit(inheritance);
    run.mailbox.inherit(inheritance);
    run.rejections.inherit(inheritance);
  }
  if (retry) {
    run.isReopening = true;
    budget.countAsIdle(host.now() - retry.endedAt);
    await run.note({ type: 'retried', after: retry.after, by: retry.by });
  }

  const opened = await host.call('holdfast.open', input, BOOKKEEPING);
  if (opened.type !== 'ok') return failure('agent_code_failed', opened.message);
  if (opened.value.type === 'refused') {
    run.policy = { ...run.policy, hasOnEnd: opened.value.hasOnEnd };
    return failure(opened.value.code, opened.value.message);
  }
  run.policy = withInheritance(opened.value.policy, inheritance);
  pinChanges(run);
  budget.setLimits(run.policy.limits, inheritance?.toolsLeft);
  budget.narrowTo(inheritance?.budget ?? {});
  if (run.policy.delayMs && !retry && (await delay(run, run.policy.delayMs)) === 'dropped') return CANCELLED;

  const refusal = (input.thread === undefined ? undefined : await takeTurn(run, input.thread)) ?? missingPrice(run);
  if (refusal) return refusal;
  if (input.replaces && input.thread !== undefined && !run.hasBegun) {
    const unrewound = await rewind(run, input.thread, input.replaces);
    if (unrewound) return unrewound;
  }
  if (run.ledger.openOutcomes.length > 0) await watchOutcomes(run);
  if (!run.hasBegun) giveTask(run, opened.value.taskRef, inheritance?.facts);
  run.isReopening = false;
  return undefined;
}

function giveTask({ transcript, input, hasLeftInput, switches }: Run, ref: string | undefined, facts?: Facts): void {
  if (facts) return transcript.append({ ...taskMessage(input), facts });
  if (!hasLeftInput) return transcript.append(taskMessage(input), ref);
  const task = taskMessage({ input: `${GO_ON_WITH_EARLIER} ${JSON.stringify(taskOf(input.input))}` });
  transcript.append({ ...task, ...noticeField(switches) });
}

/** A sub-agent spends from its caller's budgets too, shares the keys of its caller's thread, and keeps its bounds. */
function withInheritance(policy: RunPolicy, inheritance?: Inheritance): RunPolicy {
  if (!inheritance) return policy;
  const budgets = joinBudgets([...(inheritance.budgets ?? []), ...(policy.budgets ?? [])]);
  const { thread, allowSideEffects } = inheritance;
  const untrusted = inheritance.untrusted ? { ...inheritance.untrusted, ...policy.untrusted } : policy.untrusted;
  return {
    ...policy,
    budgets,
    thread,
    allowSideEffects,
    untrusted,
    onFailure: policy.onFailure ?? inheritance.onFailure,
  };
}

/** Writes the markers of the patches that the agent's options depend on. Stored histories have them at this place. */
function pinChanges({ host, policy, switches, callers }: Run): void {
  if (policy.onFailure === 'keep' && !switches.keepsOnFailure) host.has('keep');
  if (policy.authorizes || callers.length > 0) host.has('authorize');
  if (policy.hasOnEnd) host.has('on-end');
  if (policy.models.some(({ local }) => local)) host.has('local-model');
}

async function delay(run: Run, delayMs: number): Promise<WaitOutcome> {
  const wait = await beginWait(run, { type: 'delay' }, delayMs);
  await pause(run, wait, () => run.mailbox.hasMessages);
  const outcome = run.host.cancelled() ? 'dropped' : run.mailbox.hasMessages ? 'woken' : 'over';
  await endWait(run, wait, outcome);
  return outcome;
}

function missingPrice({ budget, policy }: Run): Conclusion | undefined {
  const unpriced = policy.models.find((model) => model.usdPerInputToken === undefined);
  if (!unpriced || !budget.boundsCost) return undefined;
  const message = `A costUsd limit needs the price of model "${unpriced.name}". Set its \`price\` option.`;
  return failure('price_unknown', message);
}
