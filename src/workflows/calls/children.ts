/** Sub-agents, which run as child workflows. */
import {
  type Facts,
  isMadeBy,
  type HandBack,
  type Inheritance,
  MAX_ID_BYTES,
  type Message,
  QUERIES,
} from '../../protocol';
import { asText, clipBytes, CUT, jsonBytes, textBytes } from '../../text';
import { fileOutcome, watchOutcomes } from '../effects/outcomes';
import { unpack } from '../effects/packing';
import { fromRecord, isUnknown, listOf } from '../effects/side-effect';
import { hasFiles } from '../policy/files';
import { remaining, STOP_NOTICES } from '../policy/limits';
import { QUERY_OF_ENDED, TEMPORAL_ACCESS } from '../policy/schedule';
import type { Owners } from '../run/run';
import { STATE_VERSIONS } from '../versions';
import { type Call, failed, notRun, SKIPPED_FOR_NEW_MESSAGE, type Result } from '../call';
import { factsForSubAgent, factsOfAnswer, factsOfLost } from './sub-agent-facts';

const MAX_DEPTH = 3;
const PASSED_ON = '\nThe messages that follow came while it worked, and were passed on to it.';
const WITHOUT_FILES = ' It was not given their files.';

export type Delegating = Owners<
  | 'budget'
  | 'callers'
  | 'callersTools'
  | 'children'
  | 'depth'
  | 'input'
  | 'lateResults'
  | 'ledger'
  | 'mailbox'
  | 'rejections'
  | 'transcript'
  | 'window'
>;

/** Runs a sub-agent within what is left of this run's limits. */
export async function delegate(
  run: Delegating,
  call: Call,
  task: string,
  maxBytes: number,
): Promise<Result | { type: 'unknown'; cause: string; facts?: Facts }> {
  const { host } = run;
  if (run.depth >= MAX_DEPTH) return notRun(`sub-agents may be nested only ${MAX_DEPTH} deep`);
  if (run.mailbox.hasNews) return SKIPPED_FOR_NEW_MESSAGE;
  // A client leaves room for this. A run that a schedule or a workflow started may have none.
  const runId = run.children.runIdFor(call.id);
  if (run.switches.boundsSubAgentIds && textBytes(runId) > MAX_ID_BYTES.any)
    return notRun(`the sub-agent's id would pass ${MAX_ID_BYTES.any} bytes, because this run's id is too long`);

  const { context, labels, autoApprove } = run.input;
  const input = { agent: call.policy.agent!, input: task, context, labels, autoApprove };
  run.children.begin(call.id);
  const inheritance = inheritanceOf(run, call, host.has('lend-ledger'));
  const { messages } = run.rejections;
  let attempted = await host.delegate(runId, input, inheritance);
  run.children.end(call.id);
  if (run.children.meanwhile) await run.children.meanwhile;
  if (attempted.type === 'lost' && host.has('ask-terminated'))
    attempted = (await askForHandBack(run, runId, attempted.firstExecution)) ?? attempted;
  if (attempted.type === 'lost')
    return { type: 'unknown', cause: attempted.message, facts: inheritance.facts && factsOfLost(call.tool) };
  if (attempted.type !== 'ok') return failed({ kind: 'not_started', message: attempted.message });

  const back = attempted.value;
  run.budget.spendOnSubAgent(back);
  run.mailbox.recordTaken(back.takenEvents);
  run.rejections.takeBack(back.rejections, messages);
  for (const notice of back.undoNotices ?? []) run.transcript.tell(notice);
  if (back.undoNotices) run.mailbox.recordUndone(run.depth > 0 ? back.undoNotices : []);
  const changedWorld = run.ledger.takeBack(inheritance, back);
  if (back.unreported) await fileOutcome(run, back.unreported);
  if (run.ledger.openOutcomes.length > 0) await watchOutcomes(run);
  return {
    ...resultOf(back, run.mailbox.messages, maxBytes),
    via: 'agent',
    changedWorld,
    facts: factsOfAnswer(back.facts, inheritance.facts),
  };
}

/** Asks the runs above this sub-agent whether one of them has done the action of this call. */
export async function askCallers(
  { host, calls, ledger: { callersKeys } }: Owners<'calls' | 'ledger'>,
  call: Call,
): Promise<void> {
  const key = { tool: call.tool, key: call.key! };
  const question = { ...key, keyHolders: callersKeys.lent.keyHolders };
  const asked = await host.call('holdfast.askCallers', question, TEMPORAL_ACCESS);
  if (asked.type === 'ok') callersKeys.record(key, asked.value);
  else calls.recordCallersSilent(call.id);
}

/** Queries a sub-agent that ended without a hand-back. The newest run with its id answers, which may be another. */
async function askForHandBack(
  { host }: Owners,
  runId: string,
  firstExecution: string | undefined,
): Promise<{ type: 'ok'; value: HandBack } | undefined> {
  const asked = await host.call('holdfast.queryEnded', { runId, query: QUERIES.handBack }, QUERY_OF_ENDED);
  if (asked.type !== 'ok' || asked.value.type !== 'answer') return undefined;
  const back = asked.value.value as HandBack;
  if (back.firstExecution !== firstExecution && host.has('match-hand-back')) return undefined;
  return { type: 'ok', value: back };
}

/** With `lends`, the sub-agent gets only the unknown outcomes of the ledger, and asks about a key when it meets one. */
function inheritanceOf(
  {
    depth,
    callers,
    callersTools = [],
    input,
    policy,
    budget,
    ledger,
    mailbox,
    rejections,
    transcript,
    window,
  }: Delegating,
  { tool, facts }: Call,
  lends: boolean,
): Inheritance {
  const { origin, undoneKeys, wasReset, dropped, ...effects } = ledger.save();
  return {
    version: STATE_VERSIONS.inheritance,
    depth: depth + 1,
    callers: [...callers, input.agent],
    callersTools: [...callersTools, tool],
    allowSideEffects: policy.allowSideEffects ?? input.allowTools,
    onFailure: policy.onFailure,
    events: mailbox.save().events,
    rejections: rejections.save()?.calls,
    undone: rejections.undone,
    budgets: policy.budgets,
    thread: policy.thread,
    origin,
    // This run keeps enough for one more call of its own, to use the answer.
    budget: remaining(budget.left, { modelCalls: 1, tokens: window.promptTokens }),
    toolsLeft: budget.toolsLeft,
    ...(lends ? { ledger: null, lent: ledger.lend() } : { ledger: unpack(effects), undoneKeys }),
    wasReset,
    dropped,
    facts: facts && factsForSubAgent(facts, transcript.messages),
    untrusted: policy.untrusted,
  };
}

function resultOf(back: HandBack, passedOn: Message[], maxBytes: number): Result {
  const { ending } = back;
  const effects = effectsOf(back) + (passedOn.length > 0 ? PASSED_ON : '') + (hasFiles(passedOn) ? WITHOUT_FILES : '');
  if ('code' in ending)
    return failed({ kind: 'failed', message: `The agent failed (${ending.code}). ${ending.message}${effects}` });
  const notes = (ending.reason ? `\n[The agent stopped early because ${STOP_NOTICES[ending.reason]}.]` : '') + effects;
  // Cut only the answer, so that the model always reads the notes.
  const answer = clipBytes(asText(ending.output), maxBytes - jsonBytes(notes) - CUT.length * 2, CUT);
  return { status: 'done', content: answer + notes };
}

function effectsOf({ ending, ...effects }: HandBack): string {
  const own = unpack(effects)
    .filter((each) => isMadeBy(each, ending.runId))
    .map(fromRecord);
  const lists = {
    'Its side effects that stand': own.filter((effect) => !isUnknown(effect)),
    'Its side effects whose outcome is unknown': own.filter(isUnknown),
    'Its side effects that were undone': ('code' in ending && ending.undo?.undone) || [],
  };
  return Object.entries(lists)
    .map(([title, calls]) => (calls.length > 0 ? `\n${title}:${listOf(calls)}` : ''))
    .join('');
}
