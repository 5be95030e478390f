/** What runs, decisions and waits are called on the page. */
import type { DecisionEvent, RunEnding, Wait } from '../src/client';
import type { RunPhase, StopReason } from '../src/protocol';
import { moment } from './format';
import type { Tone } from './ui/states';

/** A sentence about what has happened. */
export interface Report {
  tone: Tone;
  text: string;
}

export const STATES: Record<RunPhase, Report> = {
  queued: { tone: 'plain', text: 'Queued' },
  running: { tone: 'info', text: 'Running' },
  waiting: { tone: 'warn', text: 'Waiting' },
  completed: { tone: 'good', text: 'Completed' },
  stopped: { tone: 'warn', text: 'Stopped' },
  failed: { tone: 'bad', text: 'Failed' },
  cancelled: { tone: 'plain', text: 'Cancelled' },
};

const DECISIONS: Record<DecisionEvent['decision']['type'], Report> = {
  approve: { tone: 'good', text: 'Approved' },
  edit: { tone: 'good', text: 'Approved with changes' },
  reject: { tone: 'plain', text: 'Rejected' },
  happened: { tone: 'good', text: 'Marked as having happened' },
  not_happened: { tone: 'good', text: 'Marked as not having happened' },
  expired: { tone: 'warn', text: 'Nobody answered in time, so it counts as rejected' },
  withdrawn: { tone: 'plain', text: 'Withdrawn: it no longer needs an answer' },
};

export function decisionReport(decision: { type: keyof typeof DECISIONS; by?: string; reason?: string }): Report {
  const { type, by, reason } = decision;
  if (type === 'withdrawn' && reason) return { ...DECISIONS[type], text: `Withdrawn. ${reason}` };
  return {
    ...DECISIONS[type],
    text: `${DECISIONS[type].text}${by ? ` by ${by}` : ''}${reason ? `: “${reason}”` : '.'}`,
  };
}

const STOP_REASONS: Record<StopReason, string> = {
  model_calls: 'it reached its limit of model calls',
  tool_calls: 'it reached its limit of tool calls',
  tokens: 'it reached its limit of tokens',
  cost: 'it reached its limit of cost',
  duration: 'it reached its limit of working time',
  side_effects: 'it had made as many changes as one run can keep track of',
  loop: 'it kept repeating itself',
  failures: 'its tools kept failing',
  budget: 'its budget is used up',
};

export function endingReport(ending: RunEnding): Report {
  const { tone } = STATES[ending.status];
  switch (ending.status) {
    case 'completed':
      return { tone, text: 'The run is complete.' };
    case 'stopped':
      return { tone, text: `The run stopped: ${STOP_REASONS[ending.reason]}.` };
    case 'cancelled':
      return { tone, text: 'The run was cancelled.' };
    case 'failed':
      return { tone, text: `The run failed. ${ending.message}` };
  }
}

/** Follows "Waiting" or "Waited". */
export function waitSubject(wait: Wait): string {
  switch (wait.type) {
    case 'question':
      return 'for an answer';
    case 'event':
      return `for the event “${wait.event}”`;
    case 'sleep':
    case 'delay':
      return `until ${moment(wait.until)}`;
    case 'outage':
      return `for the model to come back (${wait.cause})`;
    case 'paused':
      return `for the end of a pause (${wait.cause})`;
    case 'shared':
      return `for its turn (${wait.cause})`;
  }
}
