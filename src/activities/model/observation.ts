import type { Agent } from '../../agent/agent';
import { type Failure, usualWording, withHint } from '../../protocol';

export const RECOVERY_GUIDE = `A tool result that starts with "Error" is information, not the end of the task. \
Read its hint, then correct the call or take another way. Do not repeat a call that cannot work. \
If an outcome is unknown, check before you act again. Never claim that something was done unless a result shows it.`;

/** A failure, as the model reads it. */
export function observation({ definition }: Agent, failure: Failure, tool?: string): string {
  return definition.wordFailure?.({ ...withHint(failure), tool }) ?? usualWording(failure);
}
