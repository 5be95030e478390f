/** The demo's bank. It pays whatever it is asked to, so a repeated call would show as a second line. */
import fs from 'node:fs';

const FILE = 'ledger.jsonl';

export interface Refund {
  orderId: string;
  cents: number;
  idempotencyKey: string;
}

export const pay = (refund: Refund): void => fs.appendFileSync(FILE, `${JSON.stringify(refund)}\n`);

export function refunds(): Refund[] {
  const rows = fs.readFileSync(FILE, { encoding: 'utf8', flag: 'a+' }).split('\n');
  return rows.slice(0, -1).map((row) => JSON.parse(row) as Refund);
}
