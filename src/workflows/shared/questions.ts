import * as temporal from '@temporalio/workflow';
import { type Question, UPDATES } from '../../protocol';

/**
 * Answers an update. Temporal keeps one for as long as there is no worker, and a grant to a run that has stopped
 * waiting would never be given back.
 */
export function onQuestion<Asked extends Question, Answer>(
  answer: (question: Asked) => Answer,
  name: string = UPDATES.ask,
): void {
  temporal.setHandler(temporal.defineUpdate<Answer, [Asked]>(name), answer, {
    validator({ deadline }: Asked) {
      if (Date.now() > deadline) throw new Error('The question was read too late.');
    },
  });
}
