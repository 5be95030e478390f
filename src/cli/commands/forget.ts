import type { ForgetReport, Labels } from '../../client';
import { EXIT, UsageError } from '../exit';
import { line } from '../render/format';
import { printJson, printLines, say, sayLines } from '../render/terminal';
import { canAsk, confirm } from '../session/prompt';
import { withSharedWorker } from '../session/shared-worker';

interface Flags {
  label: Labels;
  yes?: boolean;
  json?: boolean;
}

const MAX_NAMES = 20;

export const forget = ({ label: labels, yes, json }: Flags): Promise<void> =>
  withSharedWorker(async (client) => {
    const found = linesOf(await client.forget({ labels, dryRun: true }));
    if (found.length > 0) {
      sayLines(['This removes, for good:', ...found].map((text) => line(text)));
      if (!yes && !canAsk()) throw new UsageError('Nothing was deleted. To go ahead without being asked, add --yes.');
      if (!yes && !(await confirm('Remove it?'))) {
        process.exitCode = EXIT.failed;
        return say('Nothing was deleted.');
      }
      say('Waiting for Temporal to delete it. That can take a minute.');
    }
    // Nothing that has appeared since an empty list is removed unasked.
    const report = await client.forget({ labels, dryRun: found.length === 0 });
    if (json) return printJson(report);
    const summary = found.length > 0 ? ['Removed:', ...linesOf(report)] : ['Nothing has these labels.'];
    const notReached = ['Holdfast cannot reach:', ...report.notReached.map((place) => `  ${place}`)];
    printLines([...summary, ...notReached].map((text) => line(text)));
  });

function named(what: string, names: string[]): string[] {
  const more = names.length > MAX_NAMES ? `, and ${names.length - MAX_NAMES} more` : '';
  return names.length > 0 ? [`  ${what} (${names.length}): ${names.slice(0, MAX_NAMES).join(', ')}${more}`] : [];
}

const linesOf = ({ runs, laterRuns, threads, outcomes, keys, blobs }: ForgetReport): string[] => [
  ...named('Runs', runs),
  ...named('Of those, without the labels but later on the same thread', laterRuns),
  ...named('Threads', threads),
  ...named('Settled outcomes', outcomes),
  ...(blobs > 0 ? [`  Files and other blobs (${blobs})`] : []),
  ...(keys > 0 ? [`  Arguments, results and context in keys (${keys}), which go on holding`] : []),
];
