// Checks pauses, undos of listed payments and the list itself against the ledger.

const isIn = (scope, payment) => Object.entries(scope).every(([name, value]) => payment[name] === value);

/** Each pause, from when `pause` had returned until `unpause` was about to be called. One comes at a time. */
function pausesOf(entries) {
  const pauses = [];
  for (const entry of entries) {
    if (entry.type === 'paused') pauses.push({ ...entry, from: Date.parse(entry.at), to: Infinity });
    if (entry.type === 'unpausing') pauses.at(-1).to = Date.parse(entry.at);
  }
  return pauses;
}

/** `beganAt` is when the tool's own code began, by the clock that all processes share. */
function auditPauses({ entries, terminated }, breach) {
  const payments = entries.filter(({ type }) => type === 'payment');
  for (const { scope, inFlight, inFlightIsComplete, from, to } of pausesOf(entries)) {
    const pause = `the pause of ${Object.values(scope)}`;
    for (const { reference, runId, beganAt, late, at } of payments.filter((each) => isIn(scope, each))) {
      // A run makes one call at a time.
      const wasListed = inFlight.some((call) => call.runId === runId);
      // Holdfast reports a late commit and the call of a terminated run as unknown, and no longer as in flight.
      const hadToBeListed = inFlightIsComplete && Date.parse(at) > from && !late && !terminated.has(runId);
      if (beganAt > from && beganAt < to)
        breach(
          'paused',
          `${reference} began ${beganAt - from} ms into ${pause}${wasListed ? ', listed in flight' : ''}`,
        );
      else if (beganAt <= from && hadToBeListed && !wasListed)
        breach('unannounced', `${reference} was booked during ${pause}, which did not list it as in flight`);
    }
  }
}

/** A report has each payment once. What it calls undone is reversed by then, and what it says stands was not before. */
function auditUndoReports(entries, breach) {
  const reversed = new Set();
  const reversedBefore = new Map();
  for (const entry of entries) {
    if (entry.type === 'reversal') reversed.add(entry.reference);
    if (entry.type === 'selected')
      for (const reference of entry.references) reversedBefore.set(reference, reversed.has(reference));
    if (entry.type !== 'undo_report') continue;
    const { asked, undone, standing, unknown } = entry;
    const named = [...undone, ...standing, ...unknown];
    if (named.toSorted().join() !== asked.toSorted().join())
      breach('misreported', `an undo of ${asked.join(', ')} reported on ${named.join(', ') || 'nothing'}`);
    for (const reference of undone.filter((each) => !reversed.has(each)))
      breach('misreported', `${reference} was reported as undone, and was not reversed`);
    for (const reference of standing.filter((each) => reversedBefore.get(each)))
      breach('misreported', `${reference} was reported as standing, and had been reversed`);
  }
}

/** The payment was selected for an undo, or its run has reported an undo of it as unknown. */
const leavesUndoInDoubt = ({ references, report }, reference) =>
  references?.includes(reference) || report?.unknown?.some(({ brief }) => brief.includes(JSON.stringify(reference)));

/** Each payment has one row, and only a row whose status is `unknown` may have no payment. */
function auditList({ entries, sideEffects, endings }, standing, breach) {
  const payments = entries.filter(({ type }) => type === 'payment');
  for (const payment of payments) {
    const { reference, receipt, runId, cents, key, tenant } = payment;
    const rows = sideEffects.filter(({ args }) => args.reference === reference);
    if (rows.length !== 1) {
      breach('mislisted', `${reference} was booked as ${receipt}, and has ${rows.length} rows`);
      continue;
    }
    const [{ status, args, idempotencyKey, labels }] = rows;
    const inBooks = standing.has(payment) ? 'done' : 'undone';
    const runKnows = inBooks === 'done' && endings.get(runId)?.output?.includes(JSON.stringify(receipt));
    const mayBeUnknown = !runKnows || entries.some((entry) => leavesUndoInDoubt(entry, reference));
    if (status !== inBooks && !(status === 'unknown' && mayBeUnknown))
      breach('mislisted', `${reference} is listed as ${status}, and is ${inBooks} in the ledger`);
    if (args.cents !== cents || idempotencyKey !== key || labels?.tenant !== tenant)
      breach(
        'mislisted',
        `${reference} is listed with another amount, idempotency key or tenant than it was paid with`,
      );
  }
  for (const { status, args } of sideEffects) {
    if (status !== 'unknown' && !payments.some(({ reference }) => reference === args.reference))
      breach('mislisted', `${args.reference} is listed as ${status}, and was never booked`);
  }
}

/** `findings.sideEffects` is the whole list at the end, if it was read. `standing` are the payments that stand then. */
function auditIncidents(findings, standing, breach) {
  auditPauses(findings, breach);
  auditUndoReports(findings.entries, breach);
  if (findings.sideEffects) auditList(findings, standing, breach);
}

module.exports = { auditIncidents };
