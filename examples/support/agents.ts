import { defineAgent, defineTool, openai, ToolError } from 'holdfast';
import { z } from 'zod';
import * as shop from './shop';

function orderOf(id: string) {
  const order = shop.findOrder(id);
  if (!order) throw new ToolError('not_found', `There is no order ${id}.`, { hint: 'Ask for the order number.' });
  return order;
}

const getOrder = defineTool({
  name: 'get_order',
  description: 'Look up an order, with its price and what has been refunded.',
  input: z.object({ orderId: z.string() }),
  effect: 'read',
  run: ({ orderId }) => orderOf(orderId),
});

const trackParcel = defineTool({
  name: 'track_parcel',
  description: "Read the carrier's notes about an order's delivery.",
  input: z.object({ orderId: z.string() }),
  effect: 'read',
  // Anyone who handles the parcel can write these notes.
  untrusted: true,
  run: ({ orderId }) => shop.deliveryNotes(orderOf(orderId).id),
});

const refund = defineTool({
  name: 'refund',
  description: 'Refund an order, wholly or in part.',
  input: z.object({ orderId: z.string(), cents: z.int().positive() }),
  needsApproval: ({ cents }) => cents > 5_000,
  // A refund of an order that only outside text names waits for staff, however small it is.
  targets: ({ orderId }) => [orderId],
  // One refund for each order of a tenant, whichever run asks.
  key: ({ orderId }, { context }) => JSON.stringify([shop.instance, context.tenant, orderId]),
  keyScope: 'global',
  run({ orderId, cents }, { idempotencyKey }) {
    const order = orderOf(orderId);
    const left = order.cents - order.refundedCents;
    if (cents > left) throw new ToolError('invalid_arguments', `Only ${left} cents are left to refund.`);
    return shop.createRefund({ orderId, cents, idempotencyKey });
  },
  // Asked when the reply was lost.
  async reconcile(_, { idempotencyKey }) {
    const found = await shop.findRefund(idempotencyKey);
    return found ? { happened: true, result: found } : { happened: false };
  },
  // Called by `holdfast undo`, and when the run is cancelled with undo.
  undo: (_, { result }) => shop.cancelRefund(result.id),
});

const changeAddress = defineTool({
  name: 'change_address',
  description: 'Change where an order is delivered.',
  input: z.object({ orderId: z.string(), address: z.string() }),
  effect: 'idempotent',
  // The customer confirms this in the chat. A refund is for staff to approve.
  needsApproval: { from: 'user' },
  targets: ({ orderId, address }) => [orderId, address],
  async run({ orderId, address }) {
    await shop.setAddress(orderOf(orderId).id, address);
    return orderOf(orderId);
  },
});

export default defineAgent({
  name: 'support',
  // A run that names no tenant fails before its first request.
  context: z.object({ tenant: z.string() }),
  instructions: 'Resolve problems with orders. Look an order up before you refund it.',
  model: openai(process.env.MODEL ?? 'gpt-6-luna', { stream: true }),
  tools: [getOrder, trackParcel, refund, changeAddress],
  untrusted: ['files'],
  limits: { modelCalls: 10 },
});
