/** What a person is shown before deciding. Nothing here is cut. */
import {
  type Approval,
  type DecisionType,
  type Json,
  type JsonObject,
  type Labels,
  queuedBehindNotice,
} from '../../protocol';
import { doubtedTargets } from '../../protocol/doubted-targets';
import { block, command, labelList, line, time } from './format';
import type { Line } from './terminal';
import { wholeDiffOf } from './workspace-calls';

const diffStyle = (row: string) => (row.startsWith('+') ? 'green' : row.startsWith('-') ? 'red' : undefined);

export const diffLines = (diff: string): Line[] => block(diff, diffStyle);

/** A diff has the text of an edit, which need not be read twice. */
function argumentsToShow(approval: Approval): Json {
  if (!wholeDiffOf(approval)) return approval.args;
  const { content, old_text, new_text, ...rest } = approval.args as JsonObject;
  return rest;
}

/** Why the call waits, where that is more than its tool's `needsApproval`. */
export const warningLines = (approval: Approval): Line[] => [
  line(`  ${approval.explanation}`, 'alarm'),
  ...doubtedTargets(approval).flatMap(({ value, notes }) => [
    line(`  No trusted origin: ${value}`, 'yellow'),
    ...notes.map((note) => line(`    ${note}`)),
  ]),
];

export function card(approval: Approval & { labels?: Labels }): Line[] {
  const { id, runId, agent, tool, preview, why, explanation, problem, expiresAt, truncated } = approval;
  const { task, said, approvers, queuedBehind, labels = {} } = approval;
  const named = labelList(labels);
  return [
    line(`Approval ${id}: ${agent} wants to call ${tool}`, 'bold'),
    line(`  Run ${runId}, until ${time(expiresAt)}`, 'dim'),
    ...(named ? [line(`  Labels: ${named}`, 'dim')] : []),
    ...(why === 'policy' ? [] : warningLines(approval)),
    ...(approval.from ? [line(`  ${explanation}`, 'yellow')] : []),
    ...(task ? [line('  Task:', 'dim'), ...block(task, () => 'dim')] : []),
    ...(said ? [line('  The model said:', 'dim'), ...block(said, () => 'dim')] : []),
    ...(task || said ? [line('  Arguments:')] : []),
    ...block(JSON.stringify(argumentsToShow(approval), null, 2)),
    ...(truncated ? [line(`  The arguments are cut. See all: ${command('approvals', [runId])}`, 'yellow')] : []),
    ...(preview ? [line('  Preview:'), ...diffLines(preview)] : []),
    ...(approvers ? [line(`  ${tallyOf(approval)}.`, 'yellow')] : []),
    ...(queuedBehind ? [line(`  ${queuedBehindNotice(queuedBehind)}`, 'yellow')] : []),
    ...(problem ? [line(`  The last edit was refused: ${problem}`, 'red')] : []),
  ];
}

/** For an approval that needs several people. */
export function tallyOf({ approvers, approvedBy = [] }: Approval): string {
  const names = approvedBy.map((name) => JSON.stringify(name)).join(', ');
  return `${approvedBy.length} of ${approvers} people ${approvedBy.length === 1 ? 'has' : 'have'} approved${names && `: ${names}`}`;
}

const COMMANDS: Record<DecisionType, [string, ...string[]]> = {
  approve: ['approve'],
  edit: ['approve', '--args', 'JSON'],
  happened: ['approve', '--happened', 'RESULT'],
  not_happened: ['approve', '--not-happened'],
  reject: ['reject', '--reason', 'TEXT'],
};

export const howToAnswer = (approval: Approval): Line[] =>
  approval.decisions.map((type) => {
    const [name, ...flags] = COMMANDS[type];
    return line(`  ${command(name, [approval.runId, approval.id], flags)}`);
  });
