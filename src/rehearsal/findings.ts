/** A case's findings as sentences. They hold text from recordings, so a terminal has to escape them. */
import { canonical } from '../text';
import type { Comparison, RehearsedCall, RehearsedCase } from './report';

export const callText = ({ tool, args }: RehearsedCall): string => `${tool} ${canonical(args)}`;

export const DECIDED = { approve: 'approved', edit: 'edited', reject: 'rejected' } as const;

const approvalCount = (n: number, word: string) => `${n} ${word} approval${n === 1 ? '' : 's'}`;

const differencesOf = ({ added, dropped, changed, unasked, approvals, changedEnding }: Comparison): string[] => [
  ...added.map((call) => `added ${callText(call)}`),
  ...dropped.map((call) => `dropped ${callText(call)}`),
  ...changed.map((call) => `changed ${callText(call.was)} to ${canonical(call.args)}`),
  ...unasked.map((call) => `a person ${DECIDED[call.decision]} this, and it would run unasked: ${callText(call)}`),
  ...approvals.flatMap(({ tool, more, fewer }) => {
    const unexplained = fewer - unasked.filter((call) => call.tool === tool).length;
    return [
      ...(more > 0 ? [`${tool} needs ${approvalCount(more, 'more')}`] : []),
      ...(unexplained > 0 ? [`${tool} needs ${approvalCount(unexplained, 'fewer')}`] : []),
    ];
  }),
  ...(changedEnding ? [`ends as ${changedEnding.now}, and was ${changedEnding.was}`] : []),
];

export function problemsOf(rehearsed: RehearsedCase): string[] {
  const { verdict, stopped, times, noise, failedCheck } = rehearsed;
  const plays = times.same + times.changed + times.inconclusive;
  const meaning = noise
    ? "it was also seen to do the same, so this is the agent's own noise"
    : times.changed === plays
      ? 'this is a change, and no noise'
      : 'the other times were inconclusive';
  return [
    ...differencesOf(rehearsed),
    ...(verdict === 'changed' && plays > 1 ? [`differed ${times.changed} of ${plays} times: ${meaning}`] : []),
    ...(verdict === 'inconclusive' ? [`inconclusive: ${stopped?.message ?? 'The recording is incomplete.'}`] : []),
    ...(verdict === 'changed' && stopped?.because === 'error' ? [`error: ${stopped.message}`] : []),
    ...(failedCheck === undefined ? [] : [`failed its check: ${failedCheck}`]),
  ];
}
