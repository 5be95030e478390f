import { readRecordings } from '../../rehearsal/recording-files';
import { DEFAULT_MAX_COST_USD, estimate, MAX_UNPRICED_CALLS, rehearse } from '../../rehearsal/rehearse';
import type { RehearsalReport } from '../../rehearsal/report';
import { EXIT, UsageError } from '../exit';
import { count, flat } from '../render/format';
import { reportLines, sideBySide } from '../render/rehearsal';
import { print, printJson, printLines, say } from '../render/terminal';
import { DEFAULT_FILE, loadAgents } from '../session/agents-file';
import { fetchRecordings, hasFilters, type RecordingFlags } from '../session/recordings';

interface Flags extends RecordingFlags {
  cases?: string;
  agents?: string;
  recordedReplies?: boolean;
  liveReads?: boolean;
  times?: number;
  maxCost?: number;
  concurrency?: number;
  steps?: boolean;
  json?: boolean;
}

const PROGRESS_MS = 2_000;

export async function rehearseRuns(ids: string[], flags: Flags): Promise<void> {
  const { cases, recordedReplies, liveReads, times, maxCost: maxCostUsd, concurrency } = flags;
  const agents = await loadAgents(flags.agents ?? DEFAULT_FILE);
  const { fetched, failed } = cases === undefined ? await fetchRecordings(ids, flags) : fromFolder(cases, ids, flags);
  for (const { runId, message } of failed) say(flat(`Run ${runId} could not be read. ${message}`), 'red');
  if (fetched.length === 0) throw new Error('There is no run to rehearse.');

  const options = { recordedReplies, liveReads, times, maxCostUsd, concurrency };
  if (recordedReplies) say(`Rehearsing ${count(fetched.length, 'run')} with the recorded replies, at no cost.`, 'dim');
  else announce(fetched.length, estimate(agents, fetched, options), maxCostUsd);
  let saidAt = Date.now();
  const report = await rehearse(agents, fetched, {
    ...options,
    onProgress({ done, total, spentUsd }) {
      if (Date.now() - saidAt < PROGRESS_MS && done < total) return;
      saidAt = Date.now();
      say(`Played ${done} of ${total}${spentUsd > 0 ? `, for $${spentUsd.toFixed(4)}` : ''}.`, 'dim');
    },
  });

  const unread = failed.map(({ runId, message }) => `${runId}: could not be read: ${message}`);
  const passed = report.passed && failed.length === 0;
  printReport({ ...report, passed, problems: [...report.problems, ...unread] }, flags);
  if (failed.length > 0 && !flags.json) print(`${count(failed.length, 'more run')} could not be read.`, 'red');
  if (!report.passed && !flags.steps) say('To see a case old beside new, name its run and add --steps.', 'dim');
  if (!passed) process.exitCode = EXIT.failed;
}

export function printReport(report: RehearsalReport, { json, steps }: Pick<Flags, 'json' | 'steps'>): void {
  if (json) {
    const cases = steps
      ? report.cases
      : report.cases.map((each) => ({ ...each, recording: undefined, steps: undefined }));
    return printJson({ ...report, cases });
  }
  if (steps) for (const each of report.cases) print(sideBySide(each));
  printLines(reportLines(report));
}

function fromFolder(folder: string, ids: string[], flags: Flags) {
  if (hasFilters(flags))
    throw new UsageError('Filters choose among the runs of a server. With --cases, name runs or take all.');
  const all = readRecordings(folder);
  const missing = ids.find((id) => !all.some(({ runId }) => runId === id));
  if (missing !== undefined) throw new UsageError(`${folder} has no recording of run ${missing}.`);
  return { fetched: all.filter(({ runId }) => ids.length === 0 || ids.includes(runId)), failed: [] };
}

function announce(runs: number, { modelCalls, costUsd, unpriced }: ReturnType<typeof estimate>, maxCost?: number) {
  const start = `Rehearsing ${count(runs, 'run')} takes about ${count(modelCalls, 'model call')}`;
  if (unpriced.size > 0) {
    const bound = `no case starts after ${count(MAX_UNPRICED_CALLS, 'call')}`;
    return say(flat(`${start}. The price of ${[...unpriced].join(', ')} is unknown, so ${bound}.`), 'yellow');
  }
  const priced = `${start} and $${costUsd.toFixed(2)}`;
  if (maxCost === undefined && costUsd > DEFAULT_MAX_COST_USD)
    throw new UsageError(`${priced}, which is over $${DEFAULT_MAX_COST_USD}. Give --max-cost, or take fewer runs.`);
  say(`${priced}. It stops at $${maxCost ?? DEFAULT_MAX_COST_USD}.`, 'dim');
}
