/** What a run waits for, other than an approval, as text. */
import type { RunSummary, Wait, WaitEndedEvent } from '../../client';
import { block, clipLine, command, count, elapsed, joined, line, time } from './format';
import type { Line } from './terminal';

/** Follows "waits for". */
function subjectOf(wait: Wait): string {
  switch (wait.type) {
    case 'question':
      return 'an answer';
    case 'event':
      return `the event ${JSON.stringify(wait.event)}`;
    case 'sleep':
      return 'the end of a sleep';
    case 'delay':
      return 'its start';
    case 'shared':
      return 'a shared key, quota or budget';
    case 'outage':
      return 'the end of an outage';
    case 'paused':
      return `the end of a pause, with ${wait.tool} held`;
    default:
      // A newer worker can have waits that this release does not know.
      return (wait satisfies never as Wait).type;
  }
}

const detailOf = (wait: Wait): string | undefined =>
  wait.type === 'question' ? wait.question : 'cause' in wait ? wait.cause : undefined;

/** `lead` opens the first line. */
export function waitLines(wait: Wait, lead = '  …'): Line[] {
  const detail = detailOf(wait);
  const isTimer = wait.type === 'sleep' || wait.type === 'delay';
  const until = wait.type === 'paused' ? '' : `, until ${time(wait.until)}${isTimer ? '' : ' at the latest'}`;
  return [line(`${lead} waits for ${subjectOf(wait)}${until}`, 'yellow'), ...(detail ? block(detail) : [])];
}

/** The command that gives a wait what it waits for, if there is one. */
export function howToEnd(wait: Wait): Line[] {
  if (wait.type === 'question') return [line(`  ${command('send', [wait.runId, 'ANSWER'])}`)];
  return wait.type === 'event' ? [line(`  ${command('emit', [wait.runId, wait.event, 'JSON'])}`)] : [];
}

const OUTCOMES = { over: 'done', timeout: 'timed out', woken: 'woken by a message', dropped: 'given up' };

export const waitEndedLine = ({ wait, outcome, waitedMs }: WaitEndedEvent): Line =>
  line(`  » ${joined(`waited ${elapsed(waitedMs)} for ${subjectOf(wait)}`, OUTCOMES[outcome])}`, 'yellow');

/** For a cell of a table. Empty if the run waits for nothing. */
export function briefWaits({ waiting, waits = [] }: RunSummary): string {
  return joined(waiting && count(waiting, 'approval'), ...waits.map(brief));
}

function brief(wait: Wait): string {
  const detail = wait.type === 'event' ? wait.event : detailOf(wait);
  return detail === undefined ? `${wait.type} until ${time(wait.until)}` : `${wait.type}: ${clipLine(detail, 60)}`;
}
