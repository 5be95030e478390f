/** What a person is shown before deciding. Nothing here is cut. */
import { allowedDecisions, type Approval, type DecisionType } from '../../protocol';
import { block, command, line, time } from './format';
import type { Line } from './terminal';

const diffStyle = (row: string) => (row.startsWith('+') ? 'green' : row.startsWith('-') ? 'red' : undefined);

export function card(approval: Approval): Line[] {
  const { id, runId, agent, tool, args, preview, why, explanation, problem, expiresAt, truncated } = approval;
  return [
    line(`Approval ${id}: ${agent} wants to call ${tool}`, 'bold'),
    line(`  Run ${runId}, until ${time(expiresAt)}`, 'dim'),
    ...(why === 'policy' ? [] : [line(`  ${explanation}`, 'alarm')]),
    ...block(JSON.stringify(args, null, 2)),
    ...(truncated ? [line(`  The arguments are cut. See all: ${command('approvals', [runId])}`, 'yellow')] : []),
    ...(preview ? [line('  Preview:'), ...block(preview, diffStyle)] : []),
    ...(problem ? [line(`  The last edit was refused: ${problem}`, 'red')] : []),
  ];
}

const COMMANDS: Record<DecisionType, [string, ...string[]]> = {
  approve: ['approve'],
  edit: ['approve', '--args', 'JSON'],
  happened: ['approve', '--happened', 'RESULT'],
  not_happened: ['approve', '--not-happened'],
  reject: ['reject', '--reason', 'TEXT'],
};

export const howToAnswer = (approval: Approval): Line[] =>
  allowedDecisions(approval).map((type) => {
    const [name, ...flags] = COMMANDS[type];
    return line(`  ${command(name, [approval.runId, approval.id], flags)}`);
  });
