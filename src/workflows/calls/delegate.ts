import { type Call, failed, notRun, type Result } from './call';
import { addCounts, addUsage, remaining, STOP_NOTICES, toolsLeft } from '../policy/limits';
import { asText } from '../../text';
import type { Run } from '../run/run';

const MAX_DEPTH = 3;

/** Runs a sub-agent on what this run has left. Returns its result, or why nobody knows what it did. */
export async function delegate(run: Run, call: Call, task: string): Promise<Result | string> {
  const { host, state } = run;
  if (state.depth >= MAX_DEPTH) return notRun(`sub-agents may be nested only ${MAX_DEPTH} deep`);

  const { context, autoApprove } = run.input;
  // This run keeps enough for one more call of its own, to use the answer.
  const budget = remaining(run.left, { modelCalls: 1, tokens: run.promptTokens });
  const attempted = await host.delegate(
    `${host.runId}/${call.id}`,
    { agent: call.policy.agent!, input: task, context, autoApprove },
    {
      depth: state.depth + 1,
      origin: state.origin,
      budget,
      toolsLeft: toolsLeft(state.limits, state.perTool),
      ledger: state.ledger,
      wasReset: state.wasReset,
    },
  );
  if (attempted.type === 'lost') return attempted.message;
  if (attempted.type !== 'ok') return failed({ kind: 'not_started', message: attempted.message });

  const { ending, ledger, perTool, waitedMs, wasReset } = attempted.value;
  const changedWorld = JSON.stringify(ledger) !== JSON.stringify(state.ledger);
  state.usage = addUsage(state.usage, ending.usage);
  state.ledger = ledger;
  state.perTool = addCounts(state.limits, state.perTool, perTool);
  state.waitedMs += waitedMs;
  // A sub-agent that was reset has forgotten some of what it did.
  state.wasReset ||= wasReset;

  const doubts = ending.unknownOutcomes.map(({ tool }) => `\nThe outcome of its call of ${tool} is unknown.`).join('');
  if ('code' in ending) {
    const kept =
      ending.undo?.notUndone.map(({ tool, brief }) => `\nIt did ${tool} ${brief}, which stands.`).join('') ?? '';
    const message = `The agent failed (${ending.code}). ${ending.message}${doubts}${kept}`;
    return { ...failed({ kind: 'failed', message }), via: 'agent', changedWorld };
  }
  const warning = ending.reason ? `\n[The agent stopped early because ${STOP_NOTICES[ending.reason]}.]` : '';
  return { status: 'done', via: 'agent', content: `${asText(ending.output)}${warning}${doubts}`, changedWorld };
}
