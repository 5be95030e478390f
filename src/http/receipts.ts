/** What became of a decision or an answer that was queued, because no worker had taken it. */
import { type AgentRun, DecisionError, type RunEvent } from '../client';
import { hash } from '../text';
import { HttpError } from './errors';

/** An error is the refusal that the request would have met, had a worker taken it at once. */
type Verdict = 'queued' | 'applied' | Error;

/** All answers to one question have this message id, so the run accepts only the first. */
export const answerId = (question: string): string => `answer-${question}`;

export const receiptOfAnswer = (question: string, text: string): string => `${answerId(question)}:${hash(text)}`;

export const lateAnswer = () => new HttpError('not_pending', 'This question has been answered, or no longer waits.');

/** A decision's receipt is its request id. */
export async function verdictOn(run: AgentRun, receipt: string): Promise<Verdict> {
  const question = /^answer-(.+):/.exec(receipt)?.[1];
  const judge = question === undefined ? judgeOfDecision(receipt) : judgeOfAnswer(question, receipt);
  let hasEnded = false;
  for await (const event of run.events({ follow: false })) {
    const verdict = judge(event);
    if (verdict) return verdict;
    hasEnded = event.type === 'end' && event.runId === run.id;
  }
  return hasEnded ? new HttpError('not_pending', 'The run ended first.') : 'queued';
}

type Judge = (event: RunEvent) => Verdict | undefined;

const judgeOfDecision =
  (requestId: string): Judge =>
  (event) => {
    if (!('requestId' in event) || event.requestId !== requestId) return undefined;
    return event.type === 'decision_ignored' ? new DecisionError(event.because, event.message) : 'applied';
  };

/** A run that is being cancelled still accepts a message, so an answer counts only once the wait has ended with it. */
function judgeOfAnswer(question: string, receipt: string): Judge {
  const id = answerId(question);
  let isAccepted = false;
  let isOver = false;
  return (event) => {
    if (event.type === 'signal_refused' && event.id === id && event.because !== 'duplicate') return lateAnswer();
    if (event.type === 'message' && event.id === id) {
      if (receiptOfAnswer(question, event.text) !== receipt) return lateAnswer();
      isAccepted = true;
    }
    if (event.type === 'wait_ended' && event.wait.id === question) {
      if (event.outcome === 'dropped') return lateAnswer();
      isOver = true;
    }
    return isAccepted && isOver ? 'applied' : undefined;
  };
}
