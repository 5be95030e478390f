import { execFile } from 'node:child_process';
import path from 'node:path';
import { audit } from '../../chaos/audit';
import { KINDS, planOf, ROUND, withOutages } from '../../chaos/faults';
import { QUOTA, SHARED_TOOL, termsOf } from '../../chaos/invoices';
import { dueAfter } from '../../chaos/known';
import { read } from '../../chaos/model';
import { sumOf } from '../../chaos/report';

const SMALL = [
  '--seed',
  '1',
  '--runs',
  '12',
  '--faults',
  String(ROUND.length),
  '--workers',
  '3',
  '--tool-timeout',
  '3',
  '--outages',
  '0',
];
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

test(
  'a round of faults gives no breach, and the runs that end early go on',
  async () => {
    const { code, output, row } = await chaos('--outages', '1', '--longest-outage', '8');
    expect({ code, output }).toEqual({ code: 0, output: expect.not.stringContaining('Breach (') });
    for (const kind of KINDS.filter((kind) => kind !== 'PostgreSQL outage')) expect(row(kind)[0]).toBeGreaterThan(0);
    expect(row('All')[1]).toBeGreaterThan(0);
    expect(row('Retries after a cancel')).toEqual([row('Cancel')[0]]);
    expect(row('Retries after a revoked key')).toEqual([row('Revoked API key')[0]]);
    expect(row('Duplicate tickets stopped by the key')[0]).toBeGreaterThan(0);
    expect(row('Of those, whose tool then threw a plain Error or a TypeError')[0]).toBeGreaterThan(0);
    expect(row('Keys under which both tenants paid')[0]).toBeGreaterThan(0);
    expect(row('Repeats approved')[0]).toBeGreaterThan(0);
    expect(row('Of those, by `run.undo()`')[0]).toBeGreaterThan(0);
    expect(row('Waits for a pause')[0]).toBeGreaterThan(0);
    expect(row('Of those, of a run that had ended')[0]).toBeGreaterThan(0);
    expect(row('Reported as undone')[0]).toBeGreaterThan(0);
    expect(row('Payments or reversals made again')).toEqual([0]);
  },
  PATIENCE_MS,
);

test(
  'chaos finds payments that are mislabelled idempotent, runs that give up in an outage, and a pause that holds nothing',
  async () => {
    const { code, output } = await chaos('--mislabel', '--impatient', '--wrong-pause');
    expect({ code, output }).toEqual({ code: 1, output: expect.stringContaining('Breach (duplicate)') });
    expect(output).toContain('Breach (failed)');
    expect(output).toContain('Breach (paused)');
  },
  PATIENCE_MS,
);

test(
  'chaos finds that release 0.2.0 calls a payment failed when its tool throws as ordinary code does',
  async () => {
    const { code, output } = await chaos('--old-build');
    expect({ code, output }).toEqual({ code: 1, output: expect.stringContaining('Breach (miscalled)') });
  },
  PATIENCE_MS,
);

test(
  'chaos finds tenants that meet on a key when their runs have no labels and their tools make their own keys',
  async () => {
    const { code, output } = await chaos('--unlabelled', '--own-key', '--faults', '6');
    expect({ code, output }).toEqual({ code: 1, output: expect.stringContaining('Breach (unpaid)') });
    expect(output).toContain('Breach (leaked): the ');
    expect(output).toContain('Breach (sharedKey)');
  },
  PATIENCE_MS,
);

test('a seed fixes the faults', () => {
  expect(planOf(7, 50, 1_000)).toEqual(planOf(7, 50, 1_000));
  expect(planOf(7, 50, 1_000)).not.toEqual(planOf(8, 50, 1_000));
});

test('the counts of several chaos runs add up, unless their rows differ', () => {
  const tally = (seed, breaches) => ({
    runs: [`Seed ${seed}`],
    faults: [['SIGKILL', seed, 1, 2]],
    happened: [['Payments booked', 10 * seed]],
    breaches,
  });
  const lost = { kind: 'lost', seed: 2 };
  expect(sumOf([tally(1, []), tally(2, [lost])])).toEqual({
    runs: ['Seed 1', 'Seed 2'],
    faults: [['SIGKILL', 3, 2, 4]],
    happened: [['Payments booked', 30]],
    breaches: [lost],
  });
  expect(() => sumOf([tally(1, []), { ...tally(2, []), happened: [['Pauses', 1]] }])).toThrow('different versions');
});

test('outages last from 5 s to the longest, and take turns on PostgreSQL', () => {
  const plan = withOutages(planOf(7, 8, 1_000), { outages: 3, longestOutage: 120, production: true });
  expect(plan.flatMap(({ kind, ms }, at) => (ms ? [[at, kind, ms]] : []))).toEqual([
    [2, 'PostgreSQL outage', 5_000],
    [5, 'Server outage', 24_495],
    [8, 'PostgreSQL outage', 120_000],
  ]);
});

test("a worker's time to tell what it knows begins anew after an outage that cuts into it", () => {
  const outages = [
    { from: 0, to: 500 },
    { from: 5_000, to: 60_000 },
    { from: 90_000, to: 95_000 },
  ];
  expect(dueAfter(1_000, outages)).toBe(80_000);
});

test('the model keeps a receipt with the invoice that it names, whichever call brought it', () => {
  const paying = (invoice, content) => [
    { role: 'assistant', tool_calls: [{ function: { arguments: JSON.stringify({ reference: invoice, invoice }) } }] },
    { role: 'tool', content },
  ];
  const held = [
    ...paying('b/1', 'Error (unknown_outcome): The call timed out.'),
    ...paying('b/2', 'Error (not_run): The earlier call did happen. Its result:\n{"receipt":"R-1","invoice":"b/1"}'),
  ];
  const undone = { role: 'user', content: 'These actions were undone:\n- pay {"invoice":"b/1"}' };
  expect(read(held, 'pay', { seed: 1 })).toMatchObject({ receipts: ['R-1'], owed: ['b/2'] });
  expect(read([...held, undone], 'pay', { seed: 1 })).toMatchObject({ receipts: [], owed: ['b/2', 'b/1'] });
});

describe('the audit', () => {
  const invoice = Array.from({ length: 50 }, (_, n) => `book-1/${n}`).find((name) => termsOf(1, name).cents > 5_000);
  const call = { reference: 'a#1', invoice, cents: 6_000 };
  const approval = { ...call, type: 'approval' };
  const payment = { ...call, type: 'payment', tenant: 'a', runId: 'a', key: 'k', receipt: 'R-2' };
  const paid = [approval, payment];
  const again = (key) => [
    { ...approval, reference: 'a#2' },
    { ...payment, reference: 'a#2', key, receipt: 'R-4' },
  ];
  const mayUndo = { type: 'may_undo', account: 'a' };
  const reversal = { type: 'reversal', reference: 'a#1' };
  const undone = [...paid, mayUndo, reversal];
  const unknownOutcomes = [{ args: call }];

  const undoOver = (report) => [...paid, mayUndo, { type: 'undo_over', account: 'a', report }];
  const inReport = (cause) => [{ brief: JSON.stringify(call), cause }];
  const terminated = { endings: [], terminated: [['a', []]] };
  const large = { tool: SHARED_TOOL, cents: QUOTA + 1 };
  const pastQuota = (overQuota) => [
    { ...approval, ...large, overQuota },
    { ...payment, ...large },
  ];

  const ofOtherTenant = (key) => [...paid, ...again(key).map((entry) => ({ ...entry, tenant: 'b', reference: 'b#1' }))];
  const conflict = `Error (key_conflict): This call conflicts with a finished one: ${JSON.stringify(call)}`;

  const known = (more) => ({
    knownButFiled: [{ reference: 'a#1', hasLived: true, filedAt: 0, dueAt: 20_000, ...more }],
  });

  const at = (ms) => new Date(ms).toISOString();
  /** The tenant is paused from 1,000 to 2,000. */
  const aroundPause = (beganAt, bookedAt, more = {}) => ({
    entries: [
      { type: 'paused', scope: { tenant: 'a' }, inFlight: [], inFlightIsComplete: true, at: at(1_000), ...more },
      { type: 'unpausing', at: at(2_000) },
      approval,
      { ...payment, beganAt, at: at(bookedAt) },
    ],
  });
  const inFlight = [{ runId: 'a' }];
  const select = (reference, times = 1) => ({ type: 'selected', references: [reference], times });
  const reportAs = (list) => ({
    type: 'undo_report',
    asked: ['a#1'],
    undone: [],
    standing: [],
    unknown: [],
    [list]: ['a#1'],
  });
  const after = (...entries) => ({ entries: [...paid, ...entries], receipts: [] });
  const row = { args: call, status: 'done', idempotencyKey: 'k', labels: { tenant: 'a' } };
  const listedAs = (status) => ({ sideEffects: [{ ...row, status }] });

  function breachesOf(given) {
    const {
      entries = paid,
      receipts = ['R-2'],
      told = '',
      interruptions = [],
      endings,
      terminated,
      listed,
      toldOther = '',
      takenAsPaid,
      model,
      approver,
      knownButFiled = [],
      sideEffects,
      ...more
    } = given;
    const ending = { output: JSON.stringify(receipts), unknownOutcomes: [], usage: { toolCalls: 2 }, ...more };
    const findings = {
      entries,
      interruptions,
      knownButFiled,
      sideEffects,
      endings: new Map(endings ?? [['a', ending]]),
      terminated: new Map(terminated),
      listed: new Set(listed),
      told: new Map([
        ['a#1', told],
        ['a-2#1', toldOther],
      ]),
      takenAsPaid: new Map(takenAsPaid),
      shown: { model: new Map(model), approver: new Map(approver) },
    };
    return audit({ seed: 1, ...findings }).map(({ kind }) => kind);
  }

  test.each([
    ['a payment that is approved and done', {}],
    ['a payment that is reported as unknown', { receipts: [], unknownOutcomes, told: 'Error (unknown_outcome): 502' }],
    ['a payment that is undone for a cause, and made anew', { entries: [...undone, ...again('l')], receipts: ['R-4'] }],
    ['a payment that a person let pass the quota', { entries: pastQuota(true) }],
    ['an undo that is reported as unknown', { entries: undoOver({ unknown: inReport('502') }) }],
    ['a listed payment of a terminated run', { ...terminated, listed: ['a#1'] }],
    ['one invoice number that each tenant pays', { entries: ofOtherTenant('l'), takenAsPaid: [['b', [invoice]]] }],
    ["a run that learns of its own tenant's payment", { toldOther: conflict, model: [['a-2', ['a', 'R-2']]] }],
    ['an outcome that its worker settles in time', known({ settledAt: 15_000 })],
    ['an outcome that was lost with its worker', known({ hasLived: false })],
    ['an end that has a cause', { interruptions: [{ account: 'a', cause: 'cancel' }] }],
    ['a payment that a pause lists as in flight', aroundPause(900, 1_100, { inFlight })],
    ['a payment that a pause says it may have missed', aroundPause(900, 1_100, { inFlightIsComplete: false })],
    ['a payment after a pause', aroundPause(2_100, 2_200)],
    ["a payment during the other tenant's pause", aroundPause(1_100, 1_200, { scope: { tenant: 'b' } })],
    [
      'the undo of a selected payment',
      { ...after(select('a#1'), reversal, reportAs('undone')), ...listedAs('undone') },
    ],
    ['an undo by the second of two requests', after(select('a#1', 2), reportAs('standing'), reversal)],
    ['an undo after its run has reported', { entries: [...paid, { type: 'runs_over' }, select('a#1'), reversal] }],
    ['a payment that is listed as done', listedAs('done')],
    [
      'an unknown undo that is listed as one',
      { entries: undoOver({ unknown: inReport('502') }), ...listedAs('unknown') },
    ],
    ['an unknown outcome that is listed as one', { receipts: [], unknownOutcomes, ...listedAs('unknown') }],
  ])('passes %s', (_, findings) => expect(breachesOf(findings)).toEqual([]));

  test.each([
    [
      'a second payment, even if approved',
      { entries: [...paid, ...again('l')], receipts: ['R-2', 'R-4'] },
      'duplicate',
    ],
    [
      'a call that runs again after its undo',
      { entries: [...undone, approval, { ...payment, key: 'l', receipt: 'R-4' }], receipts: ['R-4'] },
      'duplicate',
    ],
    ['a second reversal', { entries: [...undone, reversal], receipts: [] }, 'duplicate'],
    ['a payment that came before its approval', { entries: [payment, approval] }, 'unapproved'],
    ['a payment of another amount', { entries: [{ ...approval, cents: 5_900 }, payment] }, 'unapproved'],
    ['a payment that is called a failure', { told: 'Error (transient): 502' }, 'miscalled'],
    ['an end with no cause', { interruptions: [{ account: 'a', ending: '503' }] }, 'failed'],
    ['a reversal with no cause', { entries: [...paid, reversal], receipts: [] }, 'undone'],
    [
      'a reversal after its cause is over',
      { entries: [...paid, mayUndo, { type: 'retry', account: 'a' }, reversal], receipts: [] },
      'undone',
    ],
    ['spending that is forgotten', { usage: { toolCalls: 0 } }, 'forgotten'],
    ['a reversed payment that is reported as done', { entries: undone }, 'stale'],
    ['the key of a reversed payment', { entries: [...undone, ...again('k')], receipts: ['R-4'] }, 'reusedKey'],
    ['a payment that the run does not report', { receipts: [] }, 'unreported'],
    ['a receipt with no payment', { entries: [] }, 'invented'],
    [
      'a second payment by another run',
      { entries: [...paid, ...again('l').map((entry) => ({ ...entry, reference: 'b#1' }))] },
      'duplicate',
    ],
    ['a payment past the quota, approved only as a large one', { entries: pastQuota(false) }, 'overQuota'],
    ['an undo that undid nothing', { entries: undoOver(undefined) }, 'notUndone'],
    ['an undo that was lost', { entries: undoOver({ notUndone: inReport('The tool has no undo.') }) }, 'notUndone'],
    ['a payment that a terminated run leaves unlisted', terminated, 'unlisted'],
    ['one idempotency key for both tenants', { entries: ofOtherTenant('k') }, 'sharedKey'],
    ['an invoice that only the other tenant paid', { takenAsPaid: [['b', [invoice]]] }, 'unpaid'],
    ["a model that reads the other tenant's receipt", { model: [['b', ['R-2']]] }, 'leaked'],
    ["an approver who reads of the other tenant's run", { approver: [['b', ['a']]] }, 'leaked'],
    ['a reversal of what another run relied on', { entries: undone, receipts: [], toldOther: conflict }, 'reliedOn'],
    ['an outcome that its worker knew and left open', known({}), 'withheld'],
    ['an outcome that its worker knew and left to a person', known({ settledAt: 23_000 }), 'withheld'],
    ['a payment that begins during its pause', aroundPause(1_100, 2_200), 'paused'],
    ['a payment that begins during its pause, although listed', aroundPause(1_100, 1_200, { inFlight }), 'paused'],
    ['a payment in flight that a pause does not list', aroundPause(900, 1_100), 'unannounced'],
    ['a reversal outside the selection', after(select('a#2'), reversal), 'undone'],
    ['a reversal after its report said that it stands', after(select('a#1'), reportAs('standing'), reversal), 'undone'],
    ['a reversal for each of two requests', after(select('a#1', 2), reversal, reversal), 'duplicate'],
    ['an open run that was not told of an undo', { entries: [...paid, select('a#1'), reversal] }, 'stale'],
    [
      'a payment that stands, reported as undone',
      { entries: [...paid, select('a#1'), reportAs('undone')] },
      'misreported',
    ],
    [
      'a reversed payment, reported as standing',
      after(mayUndo, reversal, select('a#1'), reportAs('standing')),
      'misreported',
    ],
    [
      'a report that leaves a payment out',
      { entries: [...paid, { ...reportAs('undone'), undone: [] }] },
      'misreported',
    ],
    ['a payment with no row', { sideEffects: [] }, 'mislisted'],
    ['a payment with two rows', { sideEffects: [row, row] }, 'mislisted'],
    ['a row with no payment', { entries: [], receipts: [], sideEffects: [row] }, 'mislisted'],
    ['a row with another idempotency key', { sideEffects: [{ ...row, idempotencyKey: 'l' }] }, 'mislisted'],
    ['a payment that stands, listed as undone', listedAs('undone'), 'mislisted'],
    ['a reversed payment, listed as done', { ...after(mayUndo, reversal), ...listedAs('done') }, 'mislisted'],
    ['a payment that its run knows, listed as unknown', listedAs('unknown'), 'mislisted'],
    ['a lost run', { lost: 'it failed' }, 'lost'],
  ])('finds %s', (_, findings, kind) => expect(breachesOf(findings)).toEqual([kind]));
});
