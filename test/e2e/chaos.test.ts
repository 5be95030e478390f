import { execFile } from 'node:child_process';
import path from 'node:path';
import { audit } from '../../chaos/audit';
import { KINDS, planOf } from '../../chaos/faults';
import { termsOf } from '../../chaos/invoices';

const SMALL = ['--seed', '1', '--runs', '12', '--faults', '5', '--workers', '2', '--tool-timeout', '3'];
const PATIENCE_MS = 280_000;

function chaos(...flags: string[]) {
  const args = [path.join(__dirname, '../../chaos/main.js'), ...SMALL, ...flags];
  return new Promise<{ code: unknown; output: string; row: (title: string) => number[] }>((resolve) => {
    execFile(process.execPath, args, { timeout: PATIENCE_MS - 5_000 }, (error, stdout, stderr) => {
      const line = (title) => stdout.split('\n').find((each) => each.startsWith(`| ${title} |`)) ?? '';
      const row = (title) => line(title).split('|').slice(2, -1).map(Number);
      resolve({ code: error ? error.code : 0, output: stdout + stderr, row });
    });
  });
}

test.concurrent(
  'no invoice is paid twice while workers are killed, frozen and drained and the server restarts',
  async () => {
    const { code, output, row } = await chaos();
    expect({ code, output }).toEqual({ code: 0, output: expect.not.stringContaining('Breach (') });
    for (const kind of KINDS) expect(row(kind)[0]).toBe(1);
    expect(row('All')[1]).toBeGreaterThan(0);
    expect(row('Invoices paid again')).toEqual([0]);
  },
  PATIENCE_MS,
);

test.concurrent(
  'a payment that is mislabelled idempotent is paid twice, and chaos says so',
  async () => {
    const { code, output } = await chaos('--mislabel');
    expect({ code, output }).toEqual({ code: 1, output: expect.stringContaining('Breach (duplicate)') });
  },
  PATIENCE_MS,
);

test('a seed fixes the faults', () => {
  expect(planOf(7, 50, 1_000)).toEqual(planOf(7, 50, 1_000));
  expect(planOf(7, 50, 1_000)).not.toEqual(planOf(8, 50, 1_000));
});

describe('the audit', () => {
  const invoice = Array.from({ length: 50 }, (_, n) => `invoice-${n}`).find((name) => termsOf(1, name).cents > 5_000);
  const call = { reference: 'a#1', invoice, cents: 6_000 };
  const approval = { ...call, approval: true };
  const payment = { ...call, runId: 'a', receipt: 'R-2' };
  const again = { ...payment, reference: 'a#2', receipt: 'R-4' };
  const reported = (receipts, unknownOutcomes = []) => ({ output: JSON.stringify(receipts), unknownOutcomes });

  test.each([
    ['passes a payment that is approved and done', [approval, payment], reported(['R-2']), []],
    ['passes a payment that is reported as unknown', [approval, payment], reported([], [{ args: call }]), []],
    [
      'finds a second payment, even an approved one',
      [approval, payment, { ...approval, reference: 'a#2' }, again],
      reported(['R-2', 'R-4']),
      ['duplicate'],
    ],
    ['finds a payment that came before its approval', [payment, approval], reported(['R-2']), ['unapproved']],
    ['finds a payment of another amount', [{ ...approval, cents: 5_900 }, payment], reported(['R-2']), ['unapproved']],
    ['finds a payment that the run does not report', [approval, payment], reported([]), ['unreported']],
    ['finds a receipt with no payment', [], reported(['R-2']), ['invented']],
    ['finds a lost run', [approval, payment], { lost: 'it failed' }, ['lost']],
  ])('%s', (_, entries, ending, expected) => {
    const breaches = audit({ seed: 1, entries, endings: new Map([['a', ending]]) });
    expect(Object.keys(breaches).filter((kind) => breaches[kind].length > 0)).toEqual(expected);
  });
});
