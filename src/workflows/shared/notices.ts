import { type OutcomeReport, type Settlement, SIGNALS, threadWorkflowId } from '../../protocol';

type Notice = [workflowId: string, signal: string, payload: unknown];

/** Who is told of a settlement. The run comes last, since it may go straight to the key and the quota. */
export function noticesOf({ outcome, shared }: OutcomeReport, settlement: Settlement): Notice[] {
  const { id, runId, thread } = outcome;
  const givenBack: Notice[] =
    shared?.quota && settlement.type === 'not_happened'
      ? [[shared.quota, SIGNALS.adjust, { token: shared.token, amount: 0 }]]
      : [];
  const heldBack = [shared?.key, thread && threadWorkflowId(thread), runId].filter((each) => each !== undefined);
  return [...givenBack, ...heldBack.map((each): Notice => [each, SIGNALS.settled, { id, settlement }])];
}
