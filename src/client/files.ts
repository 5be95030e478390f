import type { CheckedFile } from '../files/input';
import { storeFiles } from '../files/store';
import { type FileRef, THREAD_KEY } from '../protocol';
import type { Server } from './transport/server';

/** Stores files for a run that exists. They belong to its thread if it has one, since that outlasts the run. */
export async function storeForRun(server: Server, runId: string, files: CheckedFile[]): Promise<FileRef[]> {
  if (files.length === 0) return [];
  const { info } = await server.describe({ id: runId });
  const thread = await server.decode<string>(info.memo?.fields?.[THREAD_KEY], runId);
  return storeFiles(files, server.blobs, { runId, thread });
}
