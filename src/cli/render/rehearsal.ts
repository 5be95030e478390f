/** A rehearsal's report, and one case with its old steps beside its new ones. */
import { shownAmount, sumsByTool } from '../../amounts';
import { endingName } from '../../rehearsal/compare';
import { callText, DECIDED, problemsOf } from '../../rehearsal/findings';
import type { RecordedEnding, RecordedStep } from '../../rehearsal/recording';
import type { RehearsalReport, RehearsedCall, RehearsedCase } from '../../rehearsal/report';
import { clipLine, cost, count, line, table } from './format';
import type { Line } from './terminal';

const COLUMN = 70;
const LONGEST_FINDING = 400;

const sum = (values: number[]) => values.reduce((total, each) => total + each, 0);
const negated = (call: RehearsedCall) => ({ ...call, amount: call.amount && -call.amount });

function effectTotals(calls: RehearsedCall[], word: string, amounts = calls): string[] {
  const sums = sumsByTool(amounts);
  return sumsByTool(calls).map(({ tool, count: n }) => {
    const { amount, money } = sums.find((each) => each.tool === tool)!;
    const signed = amount === undefined ? '' : `, ${amount > 0 ? '+' : ''}${shownAmount(amount, money)}`;
    return `${tool}: ${count(n, `${word} call`)}${signed}`;
  });
}

function totals(cases: RehearsedCase[]): string[] {
  const added = cases.flatMap((each) => each.added);
  const dropped = cases.flatMap((each) => each.dropped);
  const changed = cases.flatMap((each) => each.changed);
  const approvals = cases.flatMap((each) => each.approvals);
  const counts: [number, string][] = [
    [sum(approvals.map(({ more }) => more)), 'more approval'],
    [sum(approvals.map(({ fewer }) => fewer)), 'fewer approval'],
    [cases.filter((each) => each.changedEnding).length, 'changed ending'],
  ];
  return [
    ...effectTotals(added, 'more'),
    ...effectTotals(dropped.map(negated), 'fewer'),
    ...effectTotals(changed, 'changed', [...changed, ...changed.map(({ was }) => negated(was))]),
    ...counts.filter(([n]) => n > 0).map(([n, noun]) => count(n, noun)),
  ];
}

function caseLines(rehearsed: RehearsedCase): Line[] {
  const { runId, verdict, noise, proposedAgain, liveReads } = rehearsed;
  const findings = [
    ...problemsOf(rehearsed),
    ...proposedAgain.map((call) => `a person ${DECIDED[call.decision]} this, and it comes back: ${callText(call)}`),
    ...liveReads.map((call) => `read live: ${callText(call)}`),
  ];
  if (findings.length === 0) return [];
  const head = line(`${runId}: ${noise ? 'varies' : verdict}`, verdict === 'same' ? 'dim' : 'yellow');
  return [head, ...findings.map((each) => line(`  ${clipLine(each, LONGEST_FINDING)}`))];
}

/** A case that stopped early has used less than it would have, so it is left out. */
function usageLines(cases: RehearsedCase[]): Line[] {
  const whole = cases.filter(({ stopped }) => !stopped);
  if (whole.length === 0) return [];
  const [was, now] = [whole.map(({ recording }) => recording.usage), whole.map(({ usage }) => usage)].map((all) => {
    const total = { costUsd: sum(all.map((each) => each.costUsd)), unpriced: all.some((each) => each.unpriced) };
    return `${count(sum(all.map((each) => each.modelCalls)), 'model call')} (${cost(total)})`;
  });
  return [line(`In the ${count(whole.length, 'case')} that ran to the end: ${was} then, ${now} now.`, 'dim')];
}

export function reportLines({ cases, passed }: RehearsalReport): Line[] {
  const having = (verdict: string) => cases.filter((each) => each.verdict === verdict && !each.noise).length;
  const noisy = cases.filter(({ noise }) => noise);
  const verdicts = ['same', 'changed', 'inconclusive'].map((verdict) => `${having(verdict)} ${verdict}`);
  if (noisy.length > 0) verdicts.push(`${noisy.length} with noise, which the sums leave out`);
  const details = cases.flatMap(caseLines);
  return [
    ...details,
    ...(details.length > 0 ? [line('')] : []),
    line(`${count(cases.length, 'case')}: ${verdicts.join(', ')}`, passed ? 'green' : 'bold'),
    ...totals(cases.filter(({ noise }) => !noise)).map((each) => line(`  ${each}`)),
    ...usageLines(cases),
  ];
}

const stepRows = ({ reply, calls, then = [] }: RecordedStep): string[] => [
  ...(reply.text ? [`says: ${reply.text}`] : []),
  ...calls.flatMap((call) => [
    callText(call),
    ...(call.approvals ?? []).map(({ decision }) => `· approval: ${decision ?? 'undecided'}`),
    ...(call.subAgent?.steps ?? []).flatMap(stepRows).map((row) => `> ${row}`),
    `· ${call.outcome}: ${call.result ?? ''}`,
  ]),
  ...then.map((said) => `${said.type}: ${said.type === 'event' ? said.event : said.text}`),
];

export function sideBySide({ runId, recording, steps, ending, stopped }: RehearsedCase): string {
  const rows: string[][] = [];
  for (let step = 0; step < Math.max(recording.steps.length, steps.length); step++) {
    const [was = [], now = []] = [recording.steps[step], steps[step]].map((each) => each && stepRows(each));
    for (let row = 0; row < Math.max(was.length, now.length); row++)
      rows.push([row === 0 ? String(step + 1) : '', was[row] ?? '', now[row] ?? '']);
  }
  const end = (each?: RecordedEnding, otherwise = 'not ended') => (each ? endingName(each) : otherwise);
  rows.push(['end', end(recording.ending, recording.incomplete), end(ending, stopped?.message)]);
  const clipped = rows.map((row) => row.map((cell) => clipLine(cell, COLUMN)));
  return `${clipLine(`${runId}: ${recording.input}`, 2 * COLUMN)}\n${table(['STEP', 'RECORDED', 'NOW'], clipped)}\n`;
}
