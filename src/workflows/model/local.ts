/** A model's first attempt as a local activity. Whatever goes wrong with it, an ordinary activity follows. */
import type { ModelCall, ModelOutcome, Verdict } from '../../protocol';
import { jsonBytes } from '../../text';
import { type Schedule, TEMPORAL_ACCESS } from '../policy/schedule';
import type { Run } from '../run/run';
import { countCutOff, isCutOff } from './cut-off';

/** Local steps in a row share one workflow task, and Temporal terminates a workflow that sends 4 MB in one. */
const IN_A_ROW = { steps: 50, bytes: 500_000 };

const hasSideEffect = (verdict: Verdict): boolean =>
  verdict.type === 'calls' && verdict.calls.some((call) => 'policy' in call && call.policy.effect !== 'read');

/** Undefined if the call is left to an ordinary activity. */
export async function askLocally(
  run: Run,
  call: ModelCall,
  schedule: Schedule,
): Promise<{ type: 'ok'; value: ModelOutcome } | undefined> {
  const { host, transcript } = run;
  const before = run.localSteps ?? { steps: 0, bytes: 0, transcriptBytes: transcript.bytes };
  const bytes = before.bytes + Math.max(0, transcript.bytes - before.transcriptBytes);
  run.localSteps = undefined;
  if (call.pieces || before.steps >= IN_A_ROW.steps || bytes > IN_A_ROW.bytes || !host.has('local-model'))
    return undefined;

  const once = { ...schedule, local: true, retry: { ...schedule.retry, attempts: 1 } };
  const isScheduled = !host.cancelled();
  const request = { ...call, local: true as const };
  const attempted = await host.call('holdfast.model', request, once);
  if (attempted.type !== 'ok') {
    if (isScheduled && isCutOff(run, attempted)) await countCutOff(run, request);
    const retryAfterMs = (attempted.type === 'error' && attempted.details?.retryAfterMs) || 0;
    await host.wait(() => host.cancelled(), Math.min(retryAfterMs, schedule.retry.maxMs), 'the Retry-After of a model');
    return undefined;
  }
  const { value } = attempted;
  run.localSteps = { steps: before.steps + 1, bytes: bytes + jsonBytes(value), transcriptBytes: transcript.bytes };
  // Only a new workflow task brings the messages and the cancel that have come meanwhile, and they may stop a write.
  if (hasSideEffect(value.verdict))
    await host.call('holdfast.note', { ...run.caller, notes: [] }, { ...TEMPORAL_ACCESS, summary: 'catch up' });
  return attempted;
}
