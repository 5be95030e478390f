const { table } = require('../test/support/rig');
const { KINDS } = require('./faults');

const BREACHES = {
  duplicate: 'Invoices paid again',
  unapproved: 'Payments without their approval',
  lost: 'Runs that did not complete',
  unreported: 'Payments reported neither as done nor as unknown',
  invented: 'Receipts reported that the ledger does not have',
  crashed: 'Workers that ended on their own, or badly after SIGTERM',
  malformed: 'Conversations that a model server would refuse',
};
const EXAMPLES = 5;

const count = (items, test) => items.filter(test).length;

function printReport({ options, seconds, struck, entries, endings, decisions, told, breaches }) {
  const { seed, runs, workers, mislabel } = options;
  const label = mislabel ? ', tools mislabelled `idempotent`' : '';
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

  const sections = [
    `Seed ${seed}: ${runs} runs at once on ${workers} workers${label}, ${seconds} s.`,
    table(
      ['Fault', 'Times', 'With a payment in flight', 'Payments hit'],
      [
        ...KINDS.map((kind) =>
          faultRow(
            kind,
            struck.filter((fault) => fault.kind === kind),
          ),
        ),
        faultRow('All', struck),
      ],
    ),
    table(
      ['What happened', 'Times'],
      [
        ['Payments booked', payments.length],
        ['First requests approved', decided('policy', 'approve')],
        ['First requests edited', decided('policy', 'edit')],
        ['First requests rejected', decided('policy', 'reject')],
        ['The model was told that a call never started', wasTold(/not_started/)],
        ['The model was told that `reconcile` found no payment', wasTold(/check showed/)],
        ['The model was told that an outcome is unknown', wasTold(/outcome is unknown/)],
        [
          'After that, a person found the invoice paid',
          decided('unknown_outcome', 'happened') + wasTold(/paid already/),
        ],
        ['After that, a person allowed a call', decided('unknown_outcome', 'approve', 'edit')],
        ['Unknown outcomes in the results', unknown.length],
        ['Of those, booked', count(unknown, ({ args }) => references.has(args.reference))],
      ],
    ),
    table(
      ['Breach', 'Times'],
      Object.entries(BREACHES).map(([kind, title]) => [title, breaches[kind].length]),
    ),
  ];
  console.log(sections.join('\n\n'));
  for (const [kind, found] of Object.entries(breaches)) {
    for (const breach of found.slice(0, EXAMPLES)) console.error(`Breach (${kind}): ${breach}`);
  }
}

module.exports = { printReport };
