/** Removes everything of some labels. What leads to other data goes last, so a call that was cut short can be made again. */
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { options } from '../../agent/definition';
import { labels } from '../../agent/run-options';
import type { ListedBlob } from '../../blobs/store';
import { type Labels, threadWorkflowId, WORKFLOWS } from '../../protocol';
import { referencesOf } from '../blobs/references';
import { isOpen, wasTerminated } from '../listing';
import type { TerminatedRuns } from '../outcomes/terminated';
import { ignoreNotFound, type Server } from '../transport/server';
import {
  blobsOwnedBy,
  erase,
  historiesOfRuns,
  type History,
  infoOf,
  inParallel,
  refuseIfBlobs,
  untilErased,
} from './erase';
import { ForgetError } from './error';
import { findOutcomes, findRuns, findThreads } from './find';
import { checkKey, findKeys, scrubKey } from './keys';

export interface ForgetOptions {
  /** At least one. A run has to have all of them, and may have others. */
  labels: Labels;
  /** Reports what would be removed, and removes nothing. It needs no worker. */
  dryRun?: boolean;
}

export interface ForgetReport {
  /** The ids of the runs and their sub-agents. */
  runs: string[];
  /** Those of `runs` that lack the labels, but were given a conversation that holds their data. */
  laterRuns: string[];
  threads: string[];
  /** The ids of the settled outcomes. */
  outcomes: string[];
  /** How many keys lose their arguments, results and context. They go on holding. */
  keys: number;
  /** How many files and other blobs. */
  blobs: number;
  /** Where the data may still be, in words for a person. */
  notReached: string[];
}

export const forgetOptions = options({
  labels: labels.refine((given) => Object.keys(given).length > 0, 'expected at least one label'),
  dryRun: z.boolean().optional(),
});

const NOT_REACHED = [
  'logs, traces and metrics',
  "backups, Temporal's archives, and old versions in a bucket",
  'the model provider, and whatever tools wrote to',
  'schedules and your own workflows',
  'the amounts in quotas and budgets',
];
/** An outcome's workflow closes a moment after it is settled. */
const CLOSING_MS = 2_000;

const unique = (ids: string[]): string[] => [...new Set(ids)];

export async function forget(
  server: Server,
  taskQueue: string,
  terminated: TerminatedRuns,
  { labels, dryRun }: ForgetOptions,
): Promise<ForgetReport> {
  server.checkOwnsStore();
  const labelled = await findRuns(server, taskQueue, labels);
  const threads = await findThreads(server, taskQueue, labels, labelled);
  const laterRuns = threads.flatMap((thread) => thread.laterRuns);
  const ofLaterRuns = await historiesOfRuns(server, laterRuns);
  const ofLabelled = await historiesOfRuns(server, labelled);
  const ofRuns = [...ofLaterRuns, ...ofLabelled];
  const runIds = new Set(ofRuns.filter(({ type }) => type === WORKFLOWS.run).map(({ id }) => id));
  const outcomes = await findOutcomes(server, taskQueue, labels, runIds);
  await refuseOpen(server, terminated, runIds, outcomes);

  const keys = await findKeys(server, labels);
  const ofThreads = threads.flatMap(({ histories }) => histories);
  const ofKeys = keys.flatMap(({ histories }) => histories);
  await refuseIfBlobs(server, 'What has these labels', [...ofRuns, ...ofThreads, ...outcomes, ...ofKeys]);
  const blobs = await blobsOwnedBy(
    server,
    [...ofRuns, ...outcomes].map(({ id }) => id),
  );
  for (const { name, kept } of threads) blobs.push(...(await blobsUnusedBy(server, threadWorkflowId(name), kept)));
  // Listed before the keys go on, so that what their next executions store is not among them.
  const keyBlobs = await inParallel(keys, ({ id, kept }) => blobsUnusedBy(server, id, kept));
  const report = {
    runs: [...runIds],
    laterRuns: laterRuns.map(({ id }) => id),
    threads: threads.filter(({ histories }) => histories.length > 0).map(({ name }) => name),
    outcomes: unique(outcomes.map(({ outcomeId }) => outcomeId)),
    keys: keys.length,
    blobs: blobs.length + keyBlobs.flat().length,
    notReached: [...NOT_REACHED],
  };
  if (dryRun) return report;

  await inParallel(keys, (key) => checkKey(server, key, labels));
  for (const [index, { kept }] of (await inParallel(keys, (key) => scrubKey(server, key, labels))).entries())
    blobs.push(...(await unusedAmong(server, keyBlobs[index]!, kept)));
  // Any client files the last call of a terminated run again, if it finds the run and not the outcome.
  const infos = outcomes.length > 0 ? await inParallel(ofRuns, (run) => infoOf(server, run)) : [];
  const terminatedRuns = ofRuns.filter((_, index) => infos[index] && wasTerminated(infos[index]));
  const histories = [...ofKeys, ...ofLaterRuns, ...ofThreads, ...ofLabelled];
  await erase(server, histories, blobs);
  await untilErased(server, terminatedRuns);
  await erase(server, outcomes, []);
  await untilErased(server, [...histories, ...outcomes]);
  return report;
}

async function refuseOpen(
  server: Server,
  terminated: TerminatedRuns,
  runIds: Set<string>,
  outcomes: (History & { outcomeId: string })[],
): Promise<void> {
  async function openAmong<Workflow extends { id: string }>(workflows: Workflow[]): Promise<Workflow[]> {
    const infos = await inParallel(workflows, ({ id }) => infoOf(server, { id }));
    return workflows.filter((_, index) => infos[index] && isOpen(infos[index]));
  }
  let unsettled = await openAmong(outcomes);
  if (unsettled.length > 0) unsettled = await sleep(CLOSING_MS).then(() => openAmong(unsettled));
  const unfiled = (await terminated.unfiled()).filter(({ execution }) => runIds.has(execution.id));
  const outcomeIds = [...unsettled.map(({ outcomeId }) => outcomeId), ...unfiled.map(({ outcome }) => outcome.id)];
  const open = (await openAmong([...runIds].map((id) => ({ id })))).map(({ id }) => id);
  if (open.length + outcomeIds.length > 0) throw new ForgetError('open', open, unique(outcomeIds));
}

const blobsUnusedBy = async (server: Server, owner: string, kept: History[]): Promise<ListedBlob[]> =>
  unusedAmong(server, await blobsOwnedBy(server, [owner]), kept);

async function unusedAmong(server: Server, blobs: ListedBlob[], kept: History[]): Promise<ListedBlob[]> {
  if (blobs.length === 0) return [];
  const used = new Set<string>();
  async function read(history: History): Promise<void> {
    for await (const ref of referencesOf(server, history, history.type)) used.add(ref);
  }
  await inParallel(kept, (history) => read(history).catch(ignoreNotFound));
  return blobs.filter(({ ref }) => !used.has(ref));
}
