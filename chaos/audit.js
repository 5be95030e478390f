const { NEEDS_APPROVAL_ABOVE, termsOf } = require('./invoices');

/** Compares the ledger with what the runs reported. `endings` maps each run's id to its result, or to `{ lost }`. */
function audit({ seed, entries, endings }) {
  const breaches = { duplicate: [], unapproved: [], lost: [], unreported: [], invented: [] };
  const paid = new Map();
  const approved = new Set();
  const booked = new Set();

  for (const { approval, reference, invoice, cents, receipt, runId } of entries) {
    const call = `${reference} ${invoice} ${cents}`;
    if (approval) {
      approved.add(call);
      continue;
    }
    booked.add(`${runId} ${receipt}`);
    if (paid.has(invoice)) breaches.duplicate.push(`${invoice} was paid as ${paid.get(invoice)} and as ${receipt}`);
    paid.set(invoice, receipt);
    // An approval is good for one payment.
    if (termsOf(seed, invoice).cents > NEEDS_APPROVAL_ABOVE && !approved.delete(call))
      breaches.unapproved.push(`${receipt} paid ${cents} cents for ${invoice}`);

    const { lost, output, unknownOutcomes } = endings.get(runId);
    if (
      !lost &&
      !JSON.parse(output).includes(receipt) &&
      !unknownOutcomes.some(({ args }) => args.reference === reference)
    )
      breaches.unreported.push(`${receipt} for ${invoice} is neither done nor unknown`);
  }

  for (const [runId, { lost, output }] of endings) {
    if (lost) breaches.lost.push(`${runId}: ${lost}`);
    for (const receipt of lost ? [] : JSON.parse(output)) {
      if (!booked.has(`${runId} ${receipt}`)) breaches.invented.push(`${runId} reported ${receipt}`);
    }
  }
  return breaches;
}

module.exports = { audit };
