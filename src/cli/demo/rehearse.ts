/** `demo --rehearse`: the shop handles some requests, and then a looser rule is rehearsed on them. */
import { AgentClient, type Recording } from '../../client';
import { rehearse } from '../../rehearsal/rehearse';
import { createWorker } from '../../worker';
import { printReport } from '../commands/rehearse';
import { say } from '../render/terminal';
import type { Temporal } from '../session/temporal';
import { findOrder } from './orders';
import { support, supportAskingOver, writeInstructions } from './shop';

const ORDER_IDS = ['1041', '1042', '1045', '1049', '1051'];
const REJECTED = '1049';

async function handle(client: AgentClient, id: string): Promise<Recording> {
  const run = await client.start(support.name, findOrder(id)!.request, { id: `order-${id}` });
  for await (const event of run.events()) {
    if (event.type === 'approval')
      await run.decide(event.approval.id, id === REJECTED ? { type: 'reject' } : { type: 'approve' });
  }
  await run.result();
  return run.recording();
}

export async function rehearseShop({ address }: Temporal, json?: boolean): Promise<void> {
  await writeInstructions();
  const client = await AgentClient.connect({ address });
  const worker = await createWorker({ agents: support, address, logLevel: 'ERROR', handleSignals: false });
  say('The shop handles five requests. A refund over $50 waits for a person, who rejects one.');
  const work = () => Promise.all(ORDER_IDS.map((id) => handle(client, id)));
  const recordings = await worker.runUntil(work).finally(() => client.close());
  say('What if only refunds over $500 had waited?\n', 'bold');
  printReport(await rehearse(supportAskingOver(50_000), recordings, { recordedReplies: true }), { json });
}
