import * as temporal from '@temporalio/workflow';
import {
  type KeyNews,
  type KeyQuestion,
  type ForgetRequest,
  type FreeRequest,
  KEY_LABELS_KEY,
  type KeyRecords,
  QUERIES,
  UPDATES,
  parseKeyNews,
  parseSettled,
  type SharedActivities,
  SIGNALS,
} from '../../protocol';
import { activityOptions } from '../host/activity-options';
import { checksSignals, onSignal, sendSignal } from '../host/signals';
import { UNTIL_DONE } from '../policy/schedule';
import { fromKey1, type SavedKey1 } from '../released';
import { checkVersion, STATE_VERSIONS } from '../versions';
import { Key, type SavedKey } from './key';
import { KeyLabels } from './key-labels';
import { onQuestions, onRequest } from './questions';

/** How soon it checks that its holder is still there. Each check doubles the time to the next. */
const CHECK_MS = { first: 3_000, max: 3_600_000 };

/** Holds one shared key. It stays open for as long as the key lasts, so retention never removes it. */
export async function agentKey(given?: (SavedKey | SavedKey1) & { version: number }): Promise<void> {
  if (given) checkVersion('key', given);
  const carried = given && ('slots' in given ? given : fromKey1(given));
  const labels = new KeyLabels(carried);
  let hasForgotten = false;
  const key = new Key({ now: () => Date.now(), uuid: temporal.uuid4, has: temporal.patched }, carried);
  const { state, toReport, toWake } = key;
  const activities = temporal.proxyActivities<SharedActivities>(activityOptions(UNTIL_DONE));
  const changed = (runId: string, execution?: string) =>
    sendSignal(runId, SIGNALS.keyChanged, temporal.workflowInfo().workflowId, execution);

  onQuestions(
    (question: KeyQuestion) => key.ask(question),
    (question) => labels.record(question),
  );
  onRequest(UPDATES.free, (request: FreeRequest) => key.free(request));
  onRequest(UPDATES.forget, (request: ForgetRequest) => {
    const isForgotten = key.forget(request.labels, request.unlabelled);
    hasForgotten ||= isForgotten;
    return isForgotten;
  });
  temporal.setHandler(temporal.defineQuery<KeyRecords, [string[]]>(QUERIES.records), (wanted) => key.records(wanted));
  onSignal(SIGNALS.keyNews, (signal) => {
    if (parseKeyNews(signal) || (signal && !checksSignals())) key.hear(signal as KeyNews);
  });
  onSignal(SIGNALS.settled, (signal) => {
    const settled = parseSettled(signal);
    if (settled) key.settle(settled);
  });

  const hasWork = () => toReport.length + toWake.length > 0;
  const mustContinue = () => hasForgotten || temporal.workflowInfo().continueAsNewSuggested;
  for (let checkMs = CHECK_MS.first; ;) {
    while (hasWork()) {
      for (const report of toReport.splice(0)) await activities['holdfast.reportOutcome'](report);
      await Promise.all(toWake.splice(0).map((runId) => changed(runId)));
    }
    if (key.msLeft === 0) return;
    if (mustContinue()) {
      const memo = { [KEY_LABELS_KEY]: KeyLabels.of(state) };
      await temporal.makeContinueAsNewFunc<typeof agentKey>({ memo })({ ...state, version: STATE_VERSIONS.key });
    }

    const { hold, expiresAt } = state;
    const waitMs = hold ? checkMs : key.msLeft;
    const expiresSooner = () => (waitMs === undefined ? key.msLeft !== undefined : state.expiresAt < expiresAt);
    const hasMoved = () => hasWork() || mustContinue() || state.hold !== hold || expiresSooner();
    await (waitMs === undefined ? temporal.condition(hasMoved) : temporal.condition(hasMoved, waitMs));
    if (state.hold !== hold) checkMs = CHECK_MS.first;
    if (!hold || hasMoved()) continue;
    // A signal fails if its execution has ended. Whatever that execution said has come in before the failure.
    if (!(await changed(hold.runId, hold.execution))) key.loseHolder(hold);
    checkMs = Math.min(checkMs * 2, CHECK_MS.max);
  }
}
