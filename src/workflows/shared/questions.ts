import * as temporal from '@temporalio/workflow';
import { type Answers, BATCH_BYTES, type Question, UPDATES } from '../../protocol';
import { jsonBytes } from '../../text';

/**
 * Temporal keeps an update for as long as there is no worker, and a grant to a run that has stopped waiting would never
 * be given back.
 */
const isLate = ({ deadline }: Question): boolean => Date.now() > deadline;

function refuseIfLate(questions: Question[]): void {
  if (questions.every(isLate)) throw new Error('The question was read too late.');
}

/** Answers the update `name`. */
export function onRequest<Asked extends Question, Answer>(name: string, answer: (request: Asked) => Answer): void {
  const validator = (request: Asked) => refuseIfLate([request]);
  temporal.setHandler(temporal.defineUpdate<Answer, [Asked]>(name), answer, { validator });
}

/** Answers the questions of runs, alone or in a batch. `onStored` is told of each that enters history, answered or not. */
export function onQuestions<Asked extends Question, Answer>(
  answer: (question: Asked) => Answer,
  onStored?: (question: Asked) => void,
): void {
  onRequest(UPDATES.ask, (question: Asked) => {
    onStored?.(question);
    return answer(question);
  });

  function answerMany(questions: Asked[]): Answers<Answer> {
    for (const question of questions) onStored?.(question);
    const answers: Answers<Answer> = [];
    let bytes = 0;
    for (const question of questions) {
      answers.push(isLate(question) ? null : answer(question));
      bytes += jsonBytes(answers.at(-1));
      if (bytes >= BATCH_BYTES) break;
    }
    return answers;
  }
  temporal.setHandler(temporal.defineUpdate<Answers<Answer>, [Asked[]]>(UPDATES.askMany), answerMany, {
    validator: refuseIfLate,
  });
}
