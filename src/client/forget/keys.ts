/** Takes the data of some labels out of keys, which go on holding. */
import { setTimeout as sleep } from 'node:timers/promises';
import {
  type ForgetRequest,
  KEY_LABELS_KEY,
  type KeyRecords,
  labelHashes,
  type Labels,
  QUERIES,
  UPDATES,
  WORKFLOWS,
} from '../../protocol';
import { isObject } from '../../text';
import { valuesOf } from '../blobs/references';
import { hasLabels } from '../filter/filter';
import { candidates } from '../filter/query';
import { UPDATE_MS, updateKey } from '../keys';
import { query } from '../transport/query';
import { type Description, ignoreGone, type Server } from '../transport/server';
import { ForgetError } from './error';
import { type History, infoOf } from './histories';

export interface FoundKey {
  id: string;
  /** The executions that hold data of the labels. */
  histories: History[];
  /** The others. */
  kept: History[];
  /** The open execution, if it is among `histories`. With `unlabelled`, it cannot tell whose some of its actions are. */
  open?: { executionId: string; unlabelled: boolean };
}

export async function findKeys(server: Server, labels: Labels): Promise<FoundKey[]> {
  const hashes = labelHashes(labels);
  const hasHashes = (list: unknown) => Array.isArray(list) && hashes.every((each) => list.includes(each));
  const namesLabels = (value: unknown): boolean =>
    isObject(value)
      ? hasHashes(value.labels) ||
        (isObject(value.labels) && hasLabels(value.labels as Labels, labels)) ||
        Object.values(value).some(namesLabels)
      : Array.isArray(value) && value.some(namesLabels);
  async function isInHistory(history: History): Promise<boolean> {
    for await (const value of valuesOf(server, history)) if (namesLabels(value)) return true;
    return false;
  }
  async function read({ execution, memo }: Description['info']) {
    const history = { id: execution!.workflowId!, executionId: execution!.runId!, type: WORKFLOWS.key };
    const noted = await server.decode<string[] | null>(memo?.fields?.[KEY_LABELS_KEY], history.id);
    const holds = noted ? hasHashes(noted) : await isInHistory(history).catch(ignoreGone);
    return { history, holds, unlabelled: !noted };
  }

  const listed = new Map<string, Awaited<ReturnType<typeof read>>[]>();
  for await (const info of candidates(server, `WorkflowType = '${WORKFLOWS.key}'`)) {
    const id = info.execution!.workflowId!;
    listed.set(id, [...(listed.get(id) ?? []), await read(info)]);
  }

  const keys: FoundKey[] = [];
  for (const [id, executions] of listed) {
    if (!executions.some(({ holds }) => holds)) continue;
    // The listing may be behind.
    const info = await infoOf(server, { id });
    const latest = info && (await read(info));
    // What release 0.2.0 carried over from an earlier execution names no labels.
    if (latest?.unlabelled) latest.holds = true;
    const earlier = executions.filter(({ history }) => history.executionId !== latest?.history.executionId);
    const all = latest ? [...earlier, latest] : earlier;
    const isOpen = latest?.holds && !info!.closeTime;
    keys.push({
      id,
      histories: all.filter(({ holds }) => holds).map(({ history }) => history),
      kept: all.filter(({ holds }) => !holds).map(({ history }) => history),
      open: isOpen ? { executionId: latest.history.executionId, unlabelled: latest.unlabelled } : undefined,
    });
  }
  return keys;
}

/** Changes nothing. It throws unless a worker answers for the key, and the key is ready to forget. */
export async function checkKey(server: Server, { id, open }: FoundKey, labels: Labels): Promise<void> {
  if (!open) return;
  const { unknownOutcomes } = await query<KeyRecords>(server, { id }, QUERIES.records, {
    args: [labelHashes(labels)],
    noWorker: () => new ForgetError('no_worker'),
  });
  if (unknownOutcomes.length > 0) throw new ForgetError('open', [], unknownOutcomes);
}

/** Gives the key with every execution that held the data closed, and the one that goes on among `kept`. */
export async function scrubKey(server: Server, key: FoundKey, labels: Labels): Promise<FoundKey> {
  const { id, open } = key;
  if (!open) return key;
  const execution = { id, executionId: open.executionId };
  const request = { labels: labelHashes(labels), unlabelled: open.unlabelled };
  const isForgotten = await updateKey<ForgetRequest, boolean>(server, execution, UPDATES.forget, request);
  if (!isForgotten) throw new ForgetError('key_in_use');

  // Deleting the execution before it has continued as new would free the key.
  const deadline = Date.now() + UPDATE_MS;
  while (!(await infoOf(server, execution))?.closeTime) {
    if (Date.now() > deadline) throw new ForgetError('key_in_use');
    await sleep(50);
  }
  const executionId = (await infoOf(server, { id }))!.execution!.runId!;
  const next = executionId === open.executionId ? [] : [{ id, executionId, type: WORKFLOWS.key }];
  return { id, histories: key.histories, kept: [...key.kept, ...next] };
}
