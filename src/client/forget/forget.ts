/** Removes everything of some labels. What leads to other data goes last, so a call that was cut short can be made again. */
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { options } from '../../agent/definition';
import { labels } from '../../agent/run-options';
import type { ListedBlob } from '../../blobs/store';
import { type Labels, threadWorkflowId, WORKFLOWS } from '../../protocol';
import { hasContinued, wasTerminated } from '../listing';
import type { TerminatedRuns } from '../outcomes/terminated';
import { inParallel } from '../parallel';
import type { Server } from '../transport/server';
import { blobsOnlyOf, blobsOwnedBy, erase, refuseIfBlobs, untilErased, unusedAmong } from './erase';
import { ForgetError } from './error';
import { findOutcomes, findRuns, findThreads } from './find';
import { historiesOfRuns, type History, infoOf } from './histories';
import { checkKey, findKeys, scrubKey } from './keys';
import { Unreadable } from './unreadable';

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
  'the labels and reasons of pauses',
  'a thread that lacks the labels itself, once retention has removed its runs that had them',
  'files and `onEnd` calls whose run retention has removed',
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
  const unreadable = new Unreadable(taskQueue);
  const labelled = await findRuns(server, unreadable, labels);
  const threads = await findThreads(server, unreadable, labels, labelled);
  const laterRuns = threads.flatMap((thread) => thread.laterRuns);
  const ofLaterRuns = await historiesOfRuns(server, laterRuns);
  const ofLabelled = await historiesOfRuns(server, labelled);
  const ofRuns = [...ofLaterRuns, ...ofLabelled];
  const runs = ofRuns.filter(({ type }) => type === WORKFLOWS.run);
  const outcomes = await findOutcomes(server, unreadable, labels, runs);
  await refuseOpen(server, terminated, runs, outcomes);

  const keys = await findKeys(server, labels);
  const ofThreads = threads.flatMap(({ histories }) => histories);
  const ofKeys = keys.flatMap(({ histories }) => histories);
  const found = [...ofRuns, ...ofThreads, ...outcomes, ...ofKeys];
  // An empty report would say that nothing has the labels.
  if (found.length === 0) unreadable.throwIfAny();
  await refuseIfBlobs(server, 'What has these labels', found);
  const blobs = await blobsOnlyOf(server, [...ofRuns, ...outcomes]);
  for (const { name, kept } of threads) blobs.push(...(await blobsUnusedBy(server, threadWorkflowId(name), kept)));
  // Listed before the keys go on, so that what their next executions store is not among them.
  const keyBlobs = await inParallel(keys, ({ id, kept }) => blobsUnusedBy(server, id, kept));
  const report = {
    runs: unique(runs.map(({ id }) => id)),
    laterRuns: laterRuns.map(({ id }) => id),
    threads: threads.filter(({ histories }) => histories.length > 0).map(({ name }) => name),
    outcomes: unique(outcomes.map(({ outcomeId }) => outcomeId)),
    keys: keys.length,
    blobs: blobs.length + keyBlobs.flat().length,
    notReached: [
      ...unreadable.places,
      ...threads
        .filter(({ isSpared }) => isSpared)
        .map(({ name }) => `thread ${JSON.stringify(name)}, which belongs to other labels, and its later runs`),
      ...NOT_REACHED,
    ],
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
  runs: History[],
  outcomes: (History & { outcomeId: string })[],
): Promise<void> {
  const executionIds = new Set(runs.map(({ executionId }) => executionId));
  async function openAmong<Workflow extends History>(workflows: Workflow[]): Promise<Workflow[]> {
    const infos = await inParallel(workflows, async (workflow) => {
      const info = await infoOf(server, workflow);
      // The latest execution of an id may be another run's, so it counts only if this one may have led to it.
      return info && hasContinued(info) ? infoOf(server, { id: workflow.id }) : info;
    });
    return workflows.filter((_, index) => infos[index] && !infos[index].closeTime);
  }
  let unsettled = await openAmong(outcomes);
  if (unsettled.length > 0) unsettled = await sleep(CLOSING_MS).then(() => openAmong(unsettled));
  const unfiled = (await terminated.unfiled()).filter(({ execution }) => executionIds.has(execution.executionId!));
  const outcomeIds = [...unsettled.map(({ outcomeId }) => outcomeId), ...unfiled.map(({ outcome }) => outcome.id)];
  const open = unique((await openAmong(runs)).map(({ id }) => id));
  if (open.length + outcomeIds.length > 0) throw new ForgetError('open', open, unique(outcomeIds));
}

const blobsUnusedBy = async (server: Server, owner: string, kept: History[]): Promise<ListedBlob[]> =>
  unusedAmong(server, await blobsOwnedBy(server, [owner]), kept);
