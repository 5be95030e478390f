/** The changes of the workspace's file tools, which are undone only when a person asks. */
import { type ChangedFile, changedFilesOf } from '../../protocol';
import { codeSpan } from '../../text';
import { restoreSchedule } from '../policy/schedule';
import type { Owners } from '../run/run';
import type { SideEffect } from './side-effect';

export function changedFiles({ ledger }: Owners<'ledger'>): { changedFiles?: ChangedFile[] } {
  const files = changedFilesOf(ledger.own.flatMap(({ file }) => file ?? []));
  return files.length > 0 ? { changedFiles: files } : {};
}

/** It is safe to repeat, also after a reset: a file is written only while it holds what the run put there. */
export async function restoreFile({ host, ledger }: Owners<'ledger'>, effect: SideEffect): Promise<void> {
  const { taskQueue, ...file } = effect.file!;
  const schedule = { ...restoreSchedule(taskQueue), summary: codeSpan(`restore ${file.path}`) };
  const attempted = await host.call('holdfast.restoreFile', file, schedule);
  const cause = attempted.type === 'ok' ? attempted.value.cause : `It may not be restored. ${attempted.message}`;
  if (cause === undefined) ledger.recordUndone(effect);
  else ledger.recordUndoFailed(effect, cause);
}
