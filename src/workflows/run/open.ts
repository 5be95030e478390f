/** What comes before the loop. */
import type { Inheritance } from '../../protocol';
import { BOOKKEEPING } from '../policy/schedule';
import { takeTurn } from '../thread/turn';
import { checkVersion } from '../versions';
import { type Conclusion, failure } from './conclusion';
import type { Run } from './run';

/** Records the agent's policy and takes over what the caller or the thread knows. Returns a conclusion if it cannot. */
export async function open(run: Run, inheritance?: Inheritance): Promise<Conclusion | undefined> {
  const { host, input, budget } = run;
  if (inheritance) {
    checkVersion('inheritance', inheritance);
    run.depth = inheritance.depth;
    run.ledger.inherit(inheritance);
  }

  const opened = await host.call('holdfast.open', input, BOOKKEEPING);
  if (opened.type !== 'ok') return failure('agent_code_failed', opened.message);
  if (opened.value.type === 'refused') return failure(opened.value.code, opened.value.message);
  run.policy = opened.value.policy;
  budget.setLimits(run.policy.limits, inheritance?.toolsLeft);
  budget.narrowTo(inheritance?.budget ?? {});

  const refusal = (input.thread === undefined ? undefined : await takeTurn(run, input.thread)) ?? missingPrice(run);
  if (!refusal) run.transcript.append({ role: 'user', content: input.input, task: true });
  return refusal;
}

function missingPrice({ budget, policy }: Run): Conclusion | undefined {
  const unpriced = policy.models.find((model) => model.usdPerInputToken === undefined);
  if (!unpriced || budget.limits.costUsd === undefined) return undefined;
  const message = `A costUsd limit needs the price of model "${unpriced.name}". Set its \`price\` option.`;
  return failure('price_unknown', message);
}
