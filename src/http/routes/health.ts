/** Whether Temporal answers. A stream waits out an outage and the inbox has a recent listing, so neither can tell. */
import { z } from 'zod';
import { HttpError } from '../errors';
import { route } from '../route';

const PATIENCE_MS = 5_000;
const NOT_FOUND = 5;
/** No workflow has this id. Asking for it still takes Temporal to its database. */
const ABSENT = { workflowId: 'holdfast-health-check' };

export const health = route({
  method: 'get',
  path: '/health',
  summary: 'Whether Temporal answers within 5 s',
  action: 'read',
  response: z.object({ status: z.literal('ok') }),
  async handle({ client: { temporal } }) {
    const deadline = AbortSignal.timeout(PATIENCE_MS);
    const { namespace } = temporal.options;
    const hasAnswered = await new Promise<boolean>((resolve) => {
      // The SDK's own retries do not hear the signal.
      deadline.addEventListener('abort', () => resolve(false));
      temporal
        .withAbortSignal(deadline, () =>
          temporal.workflowService.describeWorkflowExecution({ namespace, execution: ABSENT }),
        )
        .then(
          () => resolve(true),
          (error: { code?: unknown }) => resolve(error.code === NOT_FOUND),
        );
    });
    if (!hasAnswered) throw new HttpError('unavailable', 'Temporal, which keeps the runs, does not answer.');
    return { status: 'ok' as const };
  },
});
