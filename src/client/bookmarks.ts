/**
 * A bookmark is what one client leaves for the others of its namespace: the memo of a workflow that no worker runs, and
 * that times out at once. It holds no data of a run, so it is plain JSON, which a client with any key can read.
 */
import { randomUUID } from 'node:crypto';
import { isGrpcServiceError } from '@temporalio/client';
import { defaultPayloadConverter, msToTs } from '@temporalio/common';
import { MEMO_KEY } from '../protocol';
import { tsToDate } from './transport/sdk-internals';
import { ignoreNotFound, type Server } from './transport/server';

type Name = 'terminated-runs' | 'deleted-runs';

const TYPE = 'holdfastBookmark';
const ALREADY_EXISTS = 6;

const idOf = (name: Name) => `holdfast-bookmark/${name}`;

/** It replaces the one before, unless that is still open. */
export async function leaveBookmark(server: Server, name: Name, value: object = {}): Promise<void> {
  const request = {
    namespace: server.namespace,
    workflowId: idOf(name),
    workflowType: { name: TYPE },
    taskQueue: { name: 'holdfast-bookmarks' },
    requestId: randomUUID(),
    workflowExecutionTimeout: msToTs('1s'),
    memo: { fields: { [MEMO_KEY]: defaultPayloadConverter.toPayload(value) } },
  };
  await server
    .call((service) => service.startWorkflowExecution(request))
    .catch((error: unknown) => {
      if (!isGrpcServiceError(error) || Number(error.code) !== ALREADY_EXISTS) throw error;
    });
}

/** By the server's clock, the last `leaveBookmark` came before `closedAt`, which is Infinity while the bookmark is open. */
export async function readBookmark(server: Server, name: Name) {
  const info = (await server.describeWorkflow({ id: idOf(name) }).catch(ignoreNotFound))?.workflowExecutionInfo;
  const payload = info?.memo?.fields?.[MEMO_KEY];
  if (info?.type?.name !== TYPE || !payload) return undefined;
  const closedAt = info.closeTime ? tsToDate(info.closeTime).getTime() : Infinity;
  return { value: defaultPayloadConverter.fromPayload<unknown>(payload), closedAt };
}
