/** Restores an ended run's files from this process. It starts no worker, so no other run goes on meanwhile. */
import { existsSync } from 'node:fs';
import { AgentClient, type RunSideEffect } from '../../client';
import { changedFilesOf, COMMANDS_STAND, isCommandTool, type KeptFile, type UndoReport } from '../../protocol';
import { clip } from '../../text';
import { keptAt } from '../../tools/workspace/kept';
import { isRestored, restore } from '../../tools/workspace/restore';
import { EXIT, UsageError } from '../exit';
import { anythingStands, changedFileLines, undoLines } from '../render/change-lines';
import { command, count } from '../render/format';
import { print, printJson, printLines, sayLines } from '../render/terminal';
import { canAsk, confirm } from '../session/prompt';
import { withRuns } from '../session/temporal';

interface Flags {
  yes?: boolean;
  json?: boolean;
}

export const undo = (id: string, { yes, json }: Flags): Promise<void> =>
  withRuns(async (client) => {
    const run = client.get(id);
    const { endedAt, taskQueue } = await run.describe();
    if (!endedAt)
      throw new Error(`Run "${id}" has not ended. To end it and undo it: ${command('cancel', [id], ['--undo'])}`);

    const effects = (await run.sideEffects()).map((effect) => ({ ...effect, file: effect.file && here(effect.file) }));
    const standing = effects.flatMap(({ file }) => (file?.change && !isRestored(file) ? file : []));
    if (standing.length > 0 && !yes) await askFirst(standing);
    const report = await undoAll(effects);

    if (json) printJson(report);
    else if (effects.length === 0) print('The run left nothing to undo.');
    else printLines(undoLines(report));
    if (anythingStands(report)) process.exitCode = EXIT.failed;
    await tellThread(new AgentClient(client.temporal, { taskQueue }), id, standing.filter(isRestored));
  });

/** The folder may have been moved or copied since, with what it keeps. */
function here(file: KeptFile): KeptFile {
  const moved = { ...file, root: process.cwd() };
  return existsSync(keptAt(moved).record) ? moved : file;
}

async function askFirst(changes: KeptFile[]): Promise<void> {
  const files = changedFilesOf(changes);
  sayLines(changedFileLines(files));
  if (!canAsk()) throw new UsageError('Nothing was undone. With no terminal to ask at, add --yes.');
  if (!(await confirm(`Undo the run's changes to ${count(files.length, 'file')}?`)))
    throw new Error('Nothing was undone.');
}

async function undoAll(effects: RunSideEffect[]): Promise<UndoReport> {
  const report: UndoReport = { undone: [], notUndone: [], unknown: [] };
  for (const { status, file, ...call } of effects.toReversed()) {
    const { cause } = file ? await restore(file) : { cause: whyItStands(call.tool, status) };
    const list = status === 'unknown' ? 'unknown' : cause ? 'notUndone' : 'undone';
    report[list].push({ ...call, path: file?.path, cause });
  }
  return report;
}

function whyItStands(tool: string, status: RunSideEffect['status']): string {
  if (isCommandTool(tool)) return COMMANDS_STAND;
  if (status === 'unknown') return 'It may or may not have happened.';
  return ['write_file', 'edit_file'].includes(tool)
    ? 'No copy was kept.'
    : 'Only files are restored once a run has ended.';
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
