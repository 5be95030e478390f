const { table } = require('../test/support/rig');
const { KINDS } = require('./faults');
const { accountOf, KEYED_TOOLS, ORDINARY_TOOLS, SHARED_TOOL, TENANTS } = require('./invoices');

const BREACHES = {
  duplicate: 'Payments or reversals made again',
  unpaid: 'Invoices taken as paid that their tenant never paid',
  leaked: "Models and approvers shown the other tenant's data",
  sharedKey: "Payments with the other tenant's idempotency key",
  reliedOn: 'Payments reversed after another run relied on them',
  unapproved: 'Payments without their approval',
  overQuota: 'Payments past a quota without approval',
  miscalled: 'Payments that the model was told had failed',
  failed: 'Runs that ended for a passing cause',
  undone: 'Payments reversed with no lasting cause, or outside a selection',
  notUndone: 'Payments that an undo left standing and did not report',
  paused: 'Payments that began while their pause was in force',
  unannounced: 'Payments in flight that a pause did not list',
  misreported: 'Undos of listed payments whose report the ledger contradicts',
  mislisted: 'Side effects on which the list and the ledger differ',
  lost: 'Runs that did not complete, even with retries',
  forgotten: 'Runs that count fewer calls than they made payments',
  stale: 'Reversed payments reported as done',
  reusedKey: 'Payments with the key of a reversed one',
  unreported: 'Payments reported neither as done nor as unknown',
  unlisted: 'Payments of terminated runs neither done nor listed',
  withheld: 'Outcomes that stayed unknown although their worker knew them',
  invented: 'Receipts reported that the ledger does not have',
  crashed: 'Workers that ended on their own, or badly after SIGTERM',
  malformed: 'Conversations that a model server would refuse',
};
const EXAMPLES = 5;

const count = (items, test) => items.filter(test).length;

/** The counts of one chaos run as plain data, which `sumOf` can add up. */
function tallyOf(findings) {
  const { options, controls, seconds, struck, entries, endings, decisions, told, interruptions, breaches } = findings;
  const { seed, runs, workers } = options;
  const label = controls.length > 0 ? `, with ${controls.join(' ')}` : '';
  const retried = (cause) => count(interruptions, (each) => each.cause === cause);
  const faultRow = (name, faults) => [
    name,
    faults.length,
    count(faults, ({ hit }) => hit > 0),
    faults.reduce((sum, { hit }) => sum + hit, 0),
  ];
  const decided = (why, ...types) => count(decisions, (each) => each.why === why && types.includes(each.type));
  const wasTold = (pattern) => count([...told.values()], (result) => pattern.test(result));
  const unknown = [...endings.values()].flatMap(({ unknownOutcomes = [] }) => unknownOutcomes);
  const payments = entries.filter(({ receipt }) => receipt);
  const references = new Set(payments.map(({ reference }) => reference));
  const undos = entries.filter(({ type }) => type === 'undo_over');
  const notUndone = undos.flatMap(({ report }) => report?.notUndone ?? []);
  const foundPaid = (why) => count(decisions, (each) => each.why === why && each.isPaid);
  const keyed = payments.filter(({ tool }) => KEYED_TOOLS.includes(tool));
  const isPaidByAll = (invoice) =>
    TENANTS.every((tenant) => keyed.some((each) => each.tenant === tenant && each.invoice === invoice));
  const { terminated, settlements, knownButFiled, waits, sideEffects = [] } = findings;
  const isLeftOpen = ({ reference, receipt }) => terminated.get(accountOf(reference))?.includes(receipt) === false;

  const ofType = (wanted) => entries.filter(({ type }) => type === wanted);
  const selections = ofType('selected');
  const reportedAs = (list) => ofType('undo_report').flatMap((report) => report[list]).length;

  return {
    runs: [
      `Seed ${seed}: ${runs} runs at once on ${workers} workers${options.production ? ' and PostgreSQL' : ''}${label}, ${seconds} s.`,
    ],
    faults: [
      ...KINDS.map((kind) =>
        faultRow(
          kind,
          struck.filter((fault) => fault.kind === kind),
        ),
      ),
      faultRow('All', struck),
    ],
    happened: [
      ['Payments booked', payments.length],
      ['Of those, under a global key and a quota', count(payments, ({ tool }) => tool === SHARED_TOOL)],
      ['Of those, of a terminated run that had no receipt', count(payments, isLeftOpen)],
      ['Of those, after their timeout', count(payments, ({ late }) => late)],
      ['Of those, answered with a 5xx', count(payments, ({ twist }) => twist?.status)],
      [
        'Of those, whose tool then threw a plain Error or a TypeError',
        count(payments, ({ tool, twist }) => twist?.status && ORDINARY_TOOLS.includes(tool)),
      ],
      ['Of those, whose tool then blocked', count(payments, ({ twist }) => twist?.blockMs)],
      ['Of those, whose tool then crashed', count(payments, ({ twist }) => twist?.crash)],
      ['Payments reversed', count(entries, ({ type }) => type === 'reversal')],
      ['Runs that were to undo their payments', undos.length],
      ['Of those, by `run.undo()`', count(undos, ({ afterEnd }) => afterEnd)],
      ['Undos held back because another run relied on them', count(notUndone, ({ reliedOnBy }) => reliedOnBy)],
      ['Pauses', ofType('paused').length],
      ['Of those, lifted with a rejection', count(ofType('unpausing'), ({ reject }) => reject)],
      ['Of those, that could not look at every run', count(ofType('paused'), (pause) => !pause.inFlightIsComplete)],
      ['Calls that a pause listed as in flight', ofType('paused').flatMap(({ inFlight }) => inFlight).length],
      ['Waits for a pause', count(waits, ({ pauseId }) => pauseId)],
      [
        'Waits because a worker could not tell what is paused',
        count(waits, ({ type, pauseId }) => type === 'paused' && !pauseId),
      ],
      ['Listed payments selected for an undo', selections.flatMap(({ references }) => references).length],
      ['Of those, of a run that had ended', selections.reduce((sum, { ofEnded }) => sum + ofEnded, 0)],
      [
        'Of those, by two requests at once',
        selections.flatMap(({ references, times }) => (times > 1 ? references : [])).length,
      ],
      ['Reported as undone', reportedAs('undone')],
      ['Reported as standing', reportedAs('standing')],
      ['Reported as unknown', reportedAs('unknown')],
      ['Rows in the list of side effects', sideEffects.length],
      ['Of those, unknown', count(sideEffects, ({ status }) => status === 'unknown')],
      ['Keys under which both tenants paid', count([...new Set(keyed.map(({ invoice }) => invoice))], isPaidByAll)],
      ['Repeats approved', decided('repeat', 'approve', 'edit')],
      ['Repeats rejected as paid already', foundPaid('repeat')],
      ['Duplicate tickets stopped by the key', wasTold(/conflicts with a finished one/)],
      ['Calls past a quota approved', decided('quota', 'approve', 'edit')],
      ['Calls past a quota rejected', decided('quota', 'reject')],
      ['Waits for the provider', count(waits, ({ type }) => !['shared', 'paused'].includes(type))],
      ['Retries after a limit', retried('limit')],
      ['Retries after a cancel', retried('cancel')],
      ['Retries after a revoked key', retried('revoked')],
      ['First requests approved', decided('policy', 'approve')],
      ['First requests edited', decided('policy', 'edit')],
      ['First requests rejected', decided('policy', 'reject')],
      ['The model was told that a call never started', wasTold(/not_started/)],
      ['The model was told that `reconcile` found no payment', wasTold(/check showed/)],
      ['The model was told that an outcome is unknown', wasTold(/outcome is unknown/)],
      [
        'After that, a person found the invoice paid',
        decided('unknown_outcome', 'happened') + foundPaid('unknown_outcome'),
      ],
      ['After that, a person said that it did not happen', decided('unknown_outcome', 'not_happened')],
      ['After that, a person allowed a call', decided('unknown_outcome', 'approve', 'edit')],
      ['Settled from the list as happened', count(settlements, (type) => type === 'happened')],
      ['Settled from the list as not happened', count(settlements, (type) => type === 'not_happened')],
      ['Outcomes filed as unknown that a worker knew', knownButFiled.length],
      ['Of those, settled by that worker', count(knownButFiled, ({ by }) => by === 'holdfast worker')],
      ['Of those, whose worker ended too soon', count(knownButFiled, ({ hasLived }) => !hasLived)],
      ['Unknown outcomes in the results', unknown.length],
      ['Of those, booked', count(unknown, ({ args }) => references.has(args.reference))],
    ],
    breaches: breaches.map((breach) => ({ ...breach, seed })),
  };
}

/** Several rows can have one title, so rows are matched by their place. */
function sumRows(tables) {
  const titlesOf = (rows) => rows.map(([title]) => title).join();
  if (new Set(tables.map(titlesOf)).size > 1) throw new Error('These counts are from different versions of chaos/.');
  return tables[0].map(([title, ...counts], row) => [
    title,
    ...counts.map((_, column) => tables.reduce((sum, rows) => sum + rows[row][column + 1], 0)),
  ]);
}

const sumOf = (tallies) => ({
  runs: tallies.flatMap(({ runs }) => runs),
  faults: sumRows(tallies.map(({ faults }) => faults)),
  happened: sumRows(tallies.map(({ happened }) => happened)),
  breaches: tallies.flatMap(({ breaches }) => breaches),
});

function printTally({ runs, faults, happened, breaches }) {
  const ofKind = (kind) => breaches.filter((breach) => breach.kind === kind);
  const sections = [
    runs.join('\n'),
    table(['Fault', 'Times', 'With a payment in flight', 'Payments hit'], faults),
    table(['What happened', 'Times'], happened),
    table(
      ['Breach', 'Times'],
      Object.entries(BREACHES).map(([kind, title]) => [title, ofKind(kind).length]),
    ),
  ];
  console.log(sections.join('\n\n'));
  for (const kind of Object.keys(BREACHES)) {
    for (const { detail, seed } of ofKind(kind).slice(0, EXAMPLES))
      console.error(`Breach (${kind}): ${detail} (seed ${seed})`);
  }
}

module.exports = { printTally, sumOf, tallyOf };
