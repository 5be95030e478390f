/** What people see of a run in listings and in the Temporal UI. */
import { type Approval, type RunMemo, type RunStatus, SIGNALS, type Wait } from '../../protocol';
import { asText, clip, codeSpan, jsonBytes } from '../../text';
import type { Rules } from '../rules';

const DETAILED_APPROVALS = 10;

export function memoOf(
  { agent, state, approvals, waits, usage, unknownOutcomes }: RunStatus,
  task: string,
  { maxBytes }: Rules,
): RunMemo {
  const memo = { agent, task, state };
  if (state === 'queued' || state === 'running') return memo;
  let bytes = 0;
  const listed = approvals
    .slice(0, 50)
    .map((approval) => forListing(approval, maxBytes.argsInMemo))
    .filter((each, index) => (bytes += jsonBytes(each)) <= maxBytes.memo || index === 0);
  return {
    ...memo,
    usage,
    unknownOutcomes: unknownOutcomes.length,
    ...(state === 'waiting' && { approvals: listed, waiting: approvals.length, waits }),
  };
}

/** The memo is written when these change. Its other fields and its wording may differ from one release to the next. */
export function factsOf({ agent, task, state, usage, unknownOutcomes, waiting, approvals, waits }: RunMemo): string {
  const listed = [approvals?.map(({ id, problem }) => [id, problem]), waits?.map(({ id }) => id)];
  return JSON.stringify([agent, task, state, usage?.modelCalls, usage?.toolCalls, unknownOutcomes, waiting, listed]);
}

function forListing(approval: Approval, maxBytes: number): Approval {
  if (jsonBytes([approval.args, approval.preview]) <= maxBytes) return approval;
  return { ...approval, args: clip(asText(approval.args), 300), preview: undefined, truncated: true };
}

/** Markdown for the UI's "current details". */
export function detailsOf(status: RunStatus, task: string): string {
  const { agent, state, step, usage, approvals, waits = [], unknownOutcomes } = status;
  const cost = usage.unpriced ? 'not known' : `$${usage.costUsd.toFixed(4)}`;
  return [
    `${codeSpan(agent)} is **${state}** at step ${step} of ${codeSpan(task)}`,
    `Spent: ${cost}. Model calls: ${usage.modelCalls}. Tool calls: ${usage.toolCalls}. Tokens: ${usage.tokens}.`,
    ...unknownOutcomes.map(
      ({ tool, args }) => `**Outcome unknown:** ${codeSpan(`${tool} ${clip(asText(args), 200)}`)}`,
    ),
    ...waits.map(waitDetails),
    ...approvals
      .slice(0, DETAILED_APPROVALS)
      .flatMap(({ id, tool, args, explanation, decisions, problem, expiresAt }) => [
        `**Waits for approval** until ${expiresAt}: ${codeSpan(`${tool} ${clip(asText(args), 1_000)}`)}`,
        codeSpan([explanation, problem].filter(Boolean).join(' ')),
        `Send the signal \`${SIGNALS.decide}\` with \`${JSON.stringify({ approvalId: id, type: decisions[0] })}\`. Types: ${decisions.join(', ')}.`,
      ]),
  ].join('\n\n');
}

function waitDetails(wait: Wait): string {
  return `**Waits out an outage** until ${wait.until}: ${codeSpan(wait.cause)}`;
}
