/**
 * Reverses an ended run's side effects. Tools' `undo` takes a worker. Files are restored from this process, so for them
 * alone no worker starts, and no other run goes on meanwhile.
 */
import { existsSync } from 'node:fs';
import { AgentClient, type AgentRun, type RunSideEffect } from '../../client';
import { isHistoryWhole } from '../../client/history/side-effects';
import { Server } from '../../client/transport/server';
import { changedFilesOf, COMMANDS_STAND, isCommandTool, type KeptFile, type UndoReport } from '../../protocol';
import { clip } from '../../text';
import { keptAt } from '../../tools/workspace/kept';
import { isRestored, restore } from '../../tools/workspace/restore';
import { EXIT, UsageError } from '../exit';
import { anythingStands, changedFileLines, undoLines } from '../render/change-lines';
import { command, line } from '../render/format';
import { print, printJson, printLines, say, sayLines } from '../render/terminal';
import { withWorkerFor } from '../session/other-runs';
import { agentsToPickUp, type WorkerFlags } from '../session/pick-up';
import { canAsk, confirm } from '../session/prompt';
import { withRuns } from '../session/temporal';
import { osUser } from '../session/user';

interface Flags extends WorkerFlags {
  yes?: boolean;
  by?: string;
  evenIfReliedOn?: boolean;
  json?: boolean;
}

const isOfWorkspace = ({ tool }: RunSideEffect) => isCommandTool(tool) || ['write_file', 'edit_file'].includes(tool);

export const undo = (id: string, flags: Flags): Promise<void> =>
  withRuns(async (client, temporal) => {
    const run = client.get(id);
    const summary = await run.describe();
    const { endedAt, taskQueue } = summary;
    if (!endedAt && !(await isBeingUndone(run)))
      throw new Error(`Run "${id}" has not ended. To end it and undo it: ${command('cancel', [id], ['--undo'])}`);

    const effects = (await run.sideEffects()).map((effect) => ({ ...effect, file: effect.file && here(effect.file) }));
    const calls = effects.filter((effect) => !isOfWorkspace(effect));
    const standingFiles = () => effects.flatMap(({ file }) => (file?.change && !isRestored(file) ? file : []));
    const isWhole = await isHistoryWhole(new Server(client.temporal), id);
    if (!isWhole) say("Temporal no longer has all of this run's history, so there may be more to undo than is listed.");
    if (!flags.yes && (!isWhole || calls.length + standingFiles().length > 0)) await askFirst(calls, standingFiles());

    let ofTools: UndoReport | undefined;
    if (calls.length > 0 || !isWhole) {
      const localAgents = await agentsToPickUp(client, temporal, summary, flags);
      const work = () => undoCalls(run, flags);
      ofTools = await (localAgents ? withWorkerFor({ client, temporal, localAgents, taskQueue }, [id], work) : work());
    }
    const restoredHere = standingFiles();
    const report = await withFiles(effects, ofTools, calls.length > 0 ? await run.sideEffects() : effects);

    if (flags.json) printJson(report);
    else if ([report.undone, report.notUndone, report.unknown].flat().length === 0)
      print('The run left nothing to undo.');
    else printLines(undoLines(report));
    if (anythingStands(report)) process.exitCode = EXIT.failed;
    await tellThread(new AgentClient(client.temporal, { taskQueue }), id, restoredHere.filter(isRestored));
  });

async function isBeingUndone(run: AgentRun): Promise<boolean> {
  let isUndo = false;
  for await (const event of run.events({ follow: false }))
    if (event.type === 'undo_requested' || event.type === 'retried')
      isUndo = event.type !== 'retried' && !event.whileOpen;
  return isUndo;
}

/** The folder may have been moved or copied since, with what it keeps. */
function here(file: KeptFile): KeptFile {
  const moved = { ...file, root: process.cwd() };
  return existsSync(keptAt(moved).record) ? moved : file;
}

async function askFirst(calls: RunSideEffect[], changes: KeptFile[]): Promise<void> {
  sayLines([
    ...calls.map(({ tool, brief }) => line(`  ${tool} ${brief}`)),
    ...changedFileLines(changedFilesOf(changes)),
  ]);
  if (!canAsk()) throw new UsageError('Nothing was undone. With no terminal to ask at, add --yes.');
  if (!(await confirm('Undo what can be undone of this?'))) throw new Error('Nothing was undone.');
}

/** `--yes` was given before anybody knew that another run relies on an action, so it does not cover that. */
async function undoCalls(run: AgentRun, { by = osUser(), evenIfReliedOn, yes }: Flags): Promise<UndoReport> {
  const first = await run.undo({ by, evenIfReliedOn });
  const reliedOn = first.notUndone.filter(({ reliedOnBy }) => reliedOnBy);
  if (reliedOn.length === 0) return first;
  for (const { tool, brief, reliedOnBy } of reliedOn)
    sayLines([line(`${tool} ${brief} was reported as done to: ${reliedOnBy!.join(', ')}`, 'yellow')]);
  if (yes || !canAsk() || !(await confirm('Undo that too?'))) {
    say(`To undo that too: ${command('undo', [run.id], ['--even-if-relied-on'])}`);
    return first;
  }
  const second = await run.undo({ by, evenIfReliedOn: true });
  return { ...second, undone: [...first.undone, ...second.undone] };
}

/**
 * Restores the files, and reports on each of `effects`. The run's report, `ofTools`, leaves out calls that its ledger has
 * dropped and calls that somebody else has undone meanwhile. `left`, the side effects that still stand, tells them apart.
 */
async function withFiles(
  effects: RunSideEffect[],
  ofTools: UndoReport | undefined,
  left: RunSideEffect[],
): Promise<UndoReport> {
  const report: UndoReport = { undone: [], notUndone: [], unknown: [] };
  const lists = ['undone', 'notUndone', 'unknown'] as const;
  const reported = new Map(
    lists.flatMap((list) =>
      (ofTools?.[list] ?? []).map((entry) => [`${entry.runId} ${entry.callId}`, { list, entry }]),
    ),
  );
  const standing = new Set(left.map(({ runId, callId }) => `${runId} ${callId}`));
  for (const { status, file, runId, callId, tool, brief } of effects.toReversed()) {
    const known = file ? undefined : reported.get(`${runId} ${callId}`);
    if (known) {
      report[known.list].push(known.entry);
      continue;
    }
    const stands = standing.has(`${runId} ${callId}`);
    const { cause } = file ? await restore(file) : { cause: stands ? whyItStands(tool, status) : undefined };
    const list = stands && status === 'unknown' ? 'unknown' : cause ? 'notUndone' : 'undone';
    report[list].push({ runId, callId, tool, brief, path: file?.path, cause });
  }
  // Calls whose history is gone.
  for (const { runId, callId } of effects) reported.delete(`${runId} ${callId}`);
  for (const { list, entry } of reported.values()) report[list].push(entry);
  return report;
}

function whyItStands(tool: string, status: RunSideEffect['status']): string {
  if (isCommandTool(tool)) return COMMANDS_STAND;
  return status === 'unknown' ? 'It may or may not have happened.' : 'Nothing was kept to undo it with.';
}

/** Otherwise the conversation's next run would build on changes that are gone. */
async function tellThread(client: AgentClient, id: string, restored: KeptFile[]): Promise<void> {
  if (restored.length === 0) return;
  const paths = clip(JSON.stringify(changedFilesOf(restored).map(({ path }) => path)), 4_000);
  const content = `I have undone an earlier turn's changes to these files, so read them again before you rely on them: ${paths}`;
  for await (const event of client.get(id).events({ follow: false })) {
    if (event.type === 'start' && event.thread !== undefined)
      await client.thread(event.thread).append([{ role: 'user', content }]);
    return;
  }
}
