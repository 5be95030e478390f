/**
 * Sends a worker's questions to keys and counters. Temporal allows a workflow 10 updates in flight and 2,000 in a
 * history, and an update that it refuses also costs the workflow its current task. So a worker has one update in flight
 * for each workflow, and the questions that come up meanwhile go together in the next.
 */
import { type Client, WithStartWorkflowOperation } from '@temporalio/client';
import { type Answers, BATCH_BYTES, type Question, SHARED_TASK_QUEUE, UPDATES } from '../protocol';
import { jsonBytes } from '../text';

export interface Addressee {
  type: string;
  id: string;
}

interface Asker {
  question: Question;
  bytes: number;
  /** Aborts when it stops waiting. */
  signal: AbortSignal;
  resolve(answer: unknown): void;
  reject(error: unknown): void;
}

export class Questions {
  /** By workflow id. An entry exists while an update to that workflow is in flight. */
  private readonly queues = new Map<string, Asker[]>();

  constructor(private readonly client: Client) {}

  /** A question is not sent once `signal` has aborted. */
  ask(to: Addressee, question: Question, signal: AbortSignal): Promise<unknown> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      signal.addEventListener('abort', () => reject(signal.reason as Error));
      const asker = { question, bytes: jsonBytes(question), signal, resolve, reject };
      const queue = this.queues.get(to.id);
      if (queue) queue.push(asker);
      else void this.sendAll(to, [asker]);
    });
  }

  private async sendAll(to: Addressee, queue: Asker[]): Promise<void> {
    this.queues.set(to.id, queue);
    for (let batch; (batch = takeBatch(queue)).length > 0;) {
      try {
        const answers = await this.send(to, batch);
        queue.unshift(...batch.splice(answers.length));
        for (const [index, asker] of batch.entries()) {
          if (answers[index] === null) asker.reject(new Error('The question was read too late.'));
          else asker.resolve(answers[index]);
        }
      } catch (error) {
        for (const asker of batch) asker.reject(error);
      }
    }
    this.queues.delete(to.id);
  }

  /** The request lasts while any of the batch waits. By default it would end with the activity that began it. */
  private send(to: Addressee, batch: Asker[]): Promise<Answers<unknown>> {
    const request = new AbortController();
    const questions = batch.map(({ question }) => question);
    const abortIfUnwanted = () => batch.every(({ signal }) => signal.aborted) && request.abort();
    for (const { signal } of batch) signal.addEventListener('abort', abortIfUnwanted);
    return new Promise((resolve, reject) => {
      request.signal.addEventListener('abort', () => reject(request.signal.reason as Error));
      this.client.withAbortSignal(request.signal, () => this.update(to, questions)).then(resolve, reject);
    });
  }

  /** A single question goes as `ask`, which a worker of release 0.2.0 can answer too. */
  private async update({ type, id }: Addressee, questions: Question[]): Promise<Answers<unknown>> {
    const startWorkflowOperation = new WithStartWorkflowOperation(type, {
      workflowId: id,
      taskQueue: SHARED_TASK_QUEUE,
      workflowIdConflictPolicy: 'USE_EXISTING',
    });
    const execute = (name: string, input: unknown): Promise<unknown> =>
      this.client.workflow.executeUpdateWithStart(name, { args: [input], startWorkflowOperation });
    if (questions.length === 1) return [await execute(UPDATES.ask, questions[0])];
    return (await execute(UPDATES.askMany, questions)) as Answers<unknown>;
  }
}

/** Removes the next update's questions from `queue`, and those that nobody waits for. */
function takeBatch(queue: Asker[]): Asker[] {
  const batch: Asker[] = [];
  for (let bytes = 0; queue.length > 0 && bytes < BATCH_BYTES;) {
    const asker = queue.shift()!;
    if (asker.signal.aborted) continue;
    batch.push(asker);
    bytes += asker.bytes;
  }
  return batch;
}
