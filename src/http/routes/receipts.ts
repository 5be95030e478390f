/** Asking what became of a request that was queued. */
import { toHttpError } from '../errors';
import { verdictOn } from '../receipts';
import { route } from '../route';
import * as schemas from '../schemas';
import type { Receipt } from '../types';

export const receiptRoute = route({
  method: 'get',
  path: '/runs/:run/receipts/:receipt',
  summary: 'What became of a decision or an answer that was queued',
  action: 'read',
  response: schemas.receipt,
  async handle({ client, run, params, settings }): Promise<Receipt> {
    const verdict = await verdictOn(client.get(run.id), params.receipt);
    if (typeof verdict === 'string') return { status: verdict };
    return { status: 'refused', ...toHttpError(verdict, settings.onError).body };
  },
});
