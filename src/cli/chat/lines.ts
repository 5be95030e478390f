/** A chat's lines. They are shorter than those of `run`, and `holdfast show` has the rest. */
import type { RunEvent, ToolEvent } from '../../client';
import type { Approval, Json, RunEnding } from '../../protocol';
import { isObject } from '../../text';
import { card, diffLines, warningLines } from '../render/approval-card';
import { endingLines, eventLines } from '../render/event-lines';
import { block, clipLine, command, cost, count, elapsed, joined, line, tokens } from '../render/format';
import type { Line } from '../render/terminal';
import { isEdit, pathOf, scriptOf, wholeDiffOf } from '../render/workspace-calls';
import { isRoutine } from '../session/prompt';

const MESSAGE_LINES = 8;
const READS = ['read_file', 'list_files', 'search_files'];
const BLANK: Line = { text: '' };

export function messageLines(text: string): Line[] {
  const rows = text.split(/\r?\n/);
  const shown = rows
    .slice(0, MESSAGE_LINES)
    .map((row, index) => line(`${index ? ' ' : '›'} ${row.slice(0, 1_000)}`, 'bold'));
  const more = rows.length - shown.length;
  return [BLANK, ...shown, ...(more > 0 ? [line(`  … and ${count(more, 'more line')}`, 'dim')] : [])];
}

/** Nothing is cut, since a person decides on it. */
export function scriptLines(tool: string, script: string): Line[] {
  const rows = script.trimEnd().split('\n');
  if (tool === 'run_shell') return rows.map((row, index) => ({ text: `  ${index ? '…' : '$'} ${row}`, style: 'cyan' }));
  return [line('  python', 'cyan'), ...rows.map((row): Line => ({ text: `  … ${row}`, style: 'cyan' }))];
}

export function approvalLines(approval: Approval, isOwn: boolean): Line[] {
  const [script, diff] = [scriptOf(approval), wholeDiffOf(approval)];
  if (!isOwn) return card(approval);
  const warning = isRoutine(approval) ? [] : warningLines(approval);
  if (script !== undefined && !approval.preview) return [...warning, ...scriptLines(approval.tool, script)];
  return diff ? [...warning, ...diffLines(diff)] : card({ ...approval, task: undefined, said: undefined });
}

export function chatLines(event: RunEvent, runId: string): Line[] {
  const usual = eventLines(event, { runId });
  if (event.runId !== runId) return ['model', 'tool_start', 'approval'].includes(event.type) ? [] : usual;
  switch (event.type) {
    case 'tool_start':
    case 'approval':
    case 'end':
      return [];
    case 'model':
      // The first is the step's heading.
      return usual.slice(1);
    case 'decision':
      if (event.decision.type === 'edit') return [line('  » edited', 'dim')];
      return event.decision.type === 'expired' || event.paused ? usual : [];
    case 'tool':
      return resultLines(event) ?? usual;
    case 'wait':
      return event.wait.type === 'question' ? block(event.wait.question, () => 'yellow') : usual;
    case 'wait_ended':
      return event.outcome === 'over' ? [] : usual;
    default:
      return usual;
  }
}

/** Undefined where the lines of `run` are better. */
function resultLines(event: ToolEvent): Line[] | undefined {
  const { tool, args, status, kind, content, ms, undo, via } = event;
  const isCommand = scriptOf(event) !== undefined;
  if (status === 'unknown' || undo || via || !(isCommand || isEdit(event) || READS.includes(tool))) return undefined;
  const subject = clipLine(scriptOf(event) ?? `${tool} ${isEdit(event) ? pathOf(event) : briefOf(args)}`, 70);
  if (kind === 'rejected' || kind === 'not_run')
    return [line(`  ✗ ${kind === 'rejected' ? 'Rejected' : 'Not run'}: ${subject}`, 'yellow')];
  if (status === 'failed') return [line(`  ✗ ${subject}`, 'red'), line(`    ${clipLine(content, 300)}`, 'dim')];

  const outcome = clipLine(content.split('\n')[0]!, 200).replace(/\.$/, '');
  if (!isCommand) return [isEdit(event) ? line(`  ✓ ${outcome}`, 'green') : line(`  · ${subject}`, 'dim')];
  const isSuccess = outcome === 'Exit code 0';
  return [
    line(`  ${isSuccess ? '✓' : '✗'} ${joined(outcome, ms !== undefined && elapsed(ms))}`, isSuccess ? 'green' : 'red'),
  ];
}

const briefOf = (args: Json): string =>
  Object.values(isObject(args) ? args : {})
    .filter((value) => typeof value === 'string')
    .join(' ');

export function turnEndLines(ending: RunEnding): Line[] {
  const [heading, ...rest] = endingLines(ending);
  const { usage } = ending;
  const isData = ending.output !== undefined && typeof ending.output !== 'string';
  return [
    ...(isData ? block(JSON.stringify(ending.output, null, 2)) : []),
    ending.status === 'completed'
      ? line(joined('Done', tokens(usage.tokens, usage.estimated), !usage.unpriced && cost(usage)), 'dim')
      : heading!,
    ...rest,
    ...(ending.changedFiles?.length ? [line(`To undo that: ${command('undo', [ending.runId])}`, 'dim')] : []),
    ...(ending.unknownOutcomes.length > 0 ? [line('To settle what is unknown: holdfast outcomes')] : []),
    ...(ending.status === 'stopped' ? [line('Say "go on" to continue, with fresh limits.')] : []),
  ];
}
