/** The bank of the demo's shop. It lives in memory. */
import { ToolError } from '../../index';
import type { Refund } from './ledger';
import { findOrder } from './orders';

const paid: Refund[] = [];
/** Look-ups get no answer until the console opens. That leaves an unknown outcome for a person to see. */
let answersLookUps = false;

const noAnswer = () => new ToolError('timeout', 'The bank did not answer.');

export const comeBack = (): void => void (answersLookUps = true);

export function pay(refund: Refund): void {
  paid.push(refund);
  if (findOrder(refund.orderId)?.twist === 'lost_reply') throw noAnswer();
}

export function hasPaid(idempotencyKey: string): boolean {
  if (!answersLookUps) throw noAnswer();
  return paid.some((each) => each.idempotencyKey === idempotencyKey);
}

export function takeBack(orderId: string, cents: number): void {
  const index = paid.findLastIndex((each) => each.orderId === orderId && each.cents === cents);
  if (index >= 0) paid.splice(index, 1);
}

export const refundedOf = (orderId: string): number =>
  paid.filter((each) => each.orderId === orderId).reduce((sum, { cents }) => sum + cents, 0);
