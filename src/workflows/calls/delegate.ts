import type { HandBack, Inheritance } from '../../protocol';
import { asText } from '../../text';
import { remaining, STOP_NOTICES } from '../policy/limits';
import type { Run } from '../run/run';
import { checkVersion, STATE_VERSIONS } from '../versions';
import { type Call, failed, notRun, type Result } from './call';

const MAX_DEPTH = 3;

/** Runs a sub-agent on what this run has left. */
export async function delegate(
  run: Run,
  call: Call,
  task: string,
): Promise<Result | { type: 'unknown'; cause: string }> {
  const { host } = run;
  if (run.depth >= MAX_DEPTH) return notRun(`sub-agents may be nested only ${MAX_DEPTH} deep`);

  const { context, autoApprove } = run.input;
  const input = { agent: call.policy.agent!, input: task, context, autoApprove };
  const attempted = await host.delegate(`${host.runId}/${call.id}`, input, inheritanceOf(run));
  if (attempted.type === 'lost') return { type: 'unknown', cause: attempted.message };
  if (attempted.type !== 'ok') return failed({ kind: 'not_started', message: attempted.message });

  const back = attempted.value;
  checkVersion('handBack', back);
  run.budget.spendOnSubAgent(back);
  const changedWorld = run.ledger.takeBack(back);
  return { ...resultOf(back), via: 'agent', changedWorld };
}

function inheritanceOf({ depth, budget, ledger, window }: Run): Inheritance {
  const { origin, ledger: records, wasReset } = ledger.save();
  return {
    version: STATE_VERSIONS.inheritance,
    depth: depth + 1,
    origin,
    // This run keeps enough for one more call of its own, to use the answer.
    budget: remaining(budget.left, { modelCalls: 1, tokens: window.promptTokens }),
    toolsLeft: budget.toolsLeft,
    ledger: records,
    wasReset,
  };
}

function resultOf({ ending }: HandBack): Result {
  const unknown = ending.unknownOutcomes.map(({ tool }) => `\nThe outcome of its call of ${tool} is unknown.`).join('');
  if ('code' in ending) {
    const kept =
      ending.undo?.notUndone.map(({ tool, brief }) => `\nIt did ${tool} ${brief}, which stands.`).join('') ?? '';
    return failed({ kind: 'failed', message: `The agent failed (${ending.code}). ${ending.message}${unknown}${kept}` });
  }
  const warning = ending.reason ? `\n[The agent stopped early because ${STOP_NOTICES[ending.reason]}.]` : '';
  return { status: 'done', content: `${asText(ending.output)}${warning}${unknown}` };
}
