const { auditIncidents } = require('./audit-incidents');
const {
  accountOf,
  customerOf,
  KEYED_TOOLS,
  NEEDS_APPROVAL_ABOVE,
  QUOTA,
  SHARED_TOOL,
  tenantOf,
  termsOf,
} = require('./invoices');

const SETTLE_MS = 10_000;
const CALLED_A_FAILURE = /^Error \((?!unknown_outcome)/;
const CONFLICTS_WITH = /conflicts with a finished one.*"reference":"([^"]+)"/;

/** Goes through the ledger in order, and returns the payments that stand at its end. */
function auditLedger(seed, entries, breach) {
  const standing = new Set();
  const references = new Set();
  const approved = new Set();
  const mayPassQuota = new Set();
  const mayUndo = new Set();
  /** By reference, the requests to undo it that have not reported it as standing. */
  const selected = new Map();
  const reversedKeys = new Set();
  const callOf = ({ reference, invoice, cents }) => `${reference} ${invoice} ${cents}`;

  function pay(payment) {
    const { tenant, reference, invoice, cents, receipt, key } = payment;
    const earlier = [...standing].find((each) => each.tenant === tenant && each.invoice === invoice);
    if (earlier) breach('duplicate', `${invoice} of ${tenant} was paid as ${earlier.receipt} and as ${receipt}`);
    else if (references.has(reference)) breach('duplicate', `${reference} ran again, as ${receipt}`);
    // An approval is good for one payment.
    if (termsOf(seed, invoice).cents > NEEDS_APPROVAL_ABOVE && !approved.delete(callOf(payment)))
      breach('unapproved', `${receipt} paid ${cents} cents for ${invoice}`);
    if (reversedKeys.has(key)) breach('reusedKey', `${receipt} has the key of a payment that was reversed`);
    references.add(reference);
    standing.add(payment);
    if (payment.tool === SHARED_TOOL) checkQuota(payment);
  }

  /** What a person let pass is left out: it may be booked before a call that had reserved its part earlier. */
  function checkQuota({ tenant, invoice, receipt }) {
    const customer = customerOf(invoice);
    const sum = [...standing]
      .filter((each) => each.tool === SHARED_TOOL && each.tenant === tenant && customerOf(each.invoice) === customer)
      .filter((each) => !mayPassQuota.has(callOf(each)))
      .reduce((total, { cents }) => total + cents, 0);
    if (sum > QUOTA) breach('overQuota', `${receipt} took ${customer} to ${sum} cents`);
  }

  /** A payment may outlast an undo only if the run's report says that its undo failed or was held back, or that nobody knows. */
  function checkUndone({ account, report: { notUndone = [], unknown = [] } = {} }) {
    const excused = [...unknown, ...notUndone.filter(({ cause }) => !/has no undo/.test(cause))];
    for (const { reference, receipt } of standing) {
      if (accountOf(reference) === account && !excused.some(({ brief }) => brief.includes(JSON.stringify(reference))))
        breach('notUndone', `${reference} still stood as ${receipt} after its run was to undo it`);
    }
  }

  function reverse({ reference }) {
    const payment = [...standing].find((each) => each.reference === reference);
    if (!mayUndo.has(accountOf(reference)) && !selected.get(reference))
      breach('undone', `${reference} was reversed with no lasting cause, and outside any selection`);
    if (!payment) return breach('duplicate', `${reference} was reversed though it did not stand`);
    standing.delete(payment);
    reversedKeys.add(payment.key);
  }

  function countRequests(references, change) {
    for (const reference of references) selected.set(reference, (selected.get(reference) ?? 0) + change);
  }

  for (const entry of entries) {
    if (entry.type === 'payment') pay(entry);
    if (entry.type === 'reversal') reverse(entry);
    if (entry.type === 'approval') approved.add(callOf(entry));
    if (entry.overQuota) mayPassQuota.add(callOf(entry));
    if (entry.type === 'undo_over') checkUndone(entry);
    if (entry.type === 'may_undo') mayUndo.add(entry.account);
    if (entry.type === 'retry') mayUndo.delete(entry.account);
    if (entry.type === 'selected') countRequests(entry.references, entry.times);
    if (entry.type === 'undo_report') countRequests(entry.standing, -1);
  }
  return standing;
}

/** Compares a run's result with the payments of its account. */
function auditResult(account, { output, unknownOutcomes, usage }, { all, standing, settled, reversedLater }, breach) {
  const reported = JSON.parse(output);
  const payments = all.filter(({ reference }) => accountOf(reference) === account);
  for (const { receipt, invoice, reference } of payments.filter((payment) => standing.has(payment))) {
    // A settlement from outside takes the call off the run's list, and can come after the model's last turn.
    if (settled.has(reference)) continue;
    if (!reported.includes(receipt) && !unknownOutcomes.some(({ args }) => args.reference === reference))
      breach('unreported', `${receipt} for ${invoice} is neither done nor unknown`);
  }
  for (const receipt of reported) {
    const payment = all.find((each) => each.receipt === receipt);
    const isOwn = payments.includes(payment);
    // A run that a person gave another's result does not learn of its undo.
    if (!isOwn && !KEYED_TOOLS.includes(payment?.tool)) breach('invented', `${account} reported ${receipt}`);
    else if (isOwn && !standing.has(payment) && !reversedLater.has(payment.reference))
      breach('stale', `${account} reported ${receipt}, which was reversed`);
  }
  if (usage.toolCalls < payments.length)
    breach('forgotten', `${account} counts ${usage.toolCalls} calls for ${payments.length} payments`);
}

/** Checks each tenant's runs against that tenant's own payments. */
function auditTenants(payments, { shown, takenAsPaid }, breach) {
  for (const { tenant, key, receipt } of payments) {
    const first = payments.find((each) => each.key === key);
    if (first.tenant !== tenant) breach('sharedKey', `${receipt} of ${tenant} has the key of ${first.receipt}`);
  }
  for (const [account, invoices] of takenAsPaid) {
    const paid = payments.filter(({ tenant }) => tenant === tenantOf(account)).map(({ invoice }) => invoice);
    for (const invoice of invoices)
      if (!paid.includes(invoice)) breach('unpaid', `${account} took ${invoice} as paid, and its tenant never paid it`);
  }
  const ownerOf = (name) => payments.find(({ receipt }) => receipt === name)?.tenant ?? tenantOf(name);
  for (const [reader, byAccount] of Object.entries(shown)) {
    for (const [account, names] of byAccount) {
      const foreign = [...names].filter((name) => ownerOf(name) !== tenantOf(account));
      if (foreign.length > 0) breach('leaked', `the ${reader} of ${account} was shown ${foreign.join(', ')}`);
    }
  }
}

/** Nobody passes `evenIfReliedOn`, so what a key has reported to another run as done has to stand. */
function auditReliance(entries, told, breach) {
  const reversed = new Set(entries.filter(({ type }) => type === 'reversal').map(({ reference }) => reference));
  for (const [reference, result] of told) {
    const [, earlier] = CONFLICTS_WITH.exec(result) ?? [];
    if (reversed.has(earlier) && accountOf(earlier) !== accountOf(reference))
      breach('reliedOn', `${earlier} was reversed although ${reference} was told that it is done`);
  }
}

/** A worker that lived has to settle what it knew, in its time or else as soon as the outcome is filed. */
function auditKnown(knownButFiled, breach) {
  for (const { reference, undo, worker, hasLived, dueAt, filedAt, settledAt = Infinity } of knownButFiled) {
    if (hasLived && settledAt > Math.max(dueAt, filedAt + SETTLE_MS))
      breach(
        'withheld',
        `${undo ? 'the undo of ' : ''}${reference} stayed unknown although ${worker} knew its outcome`,
      );
  }
}

/**
 * Compares the ledger with what the runs reported, and returns the breaches as `{ kind, detail }`. `endings` maps each
 * account to its run's result, or to `{ lost }`, and `told` each call's reference to what the model read of it.
 * `terminated` maps an account to the receipts that its events show, and `listed` has the references that
 * `client.unknownOutcomes()` has shown. `takenAsPaid` maps an account to invoices. `shown.model` and `shown.approver` map
 * it to the accounts and receipts that they read of. `knownButFiled` is described in known.js, and `sideEffects` in
 * audit-incidents.js.
 */
function audit(findings) {
  const { seed, entries, endings, interruptions, told, terminated, listed, takenAsPaid, shown, knownButFiled } =
    findings;
  const breaches = [];
  const breach = (kind, detail) => void breaches.push({ kind, detail });
  const standing = auditLedger(seed, entries, breach);
  const payments = entries.filter(({ type }) => type === 'payment');
  const settled = new Set(entries.filter(({ type }) => type === 'settled').map(({ reference }) => reference));
  const runsOver = entries.findIndex(({ type }) => type === 'runs_over');
  const afterRuns = runsOver < 0 ? [] : entries.slice(runsOver);
  const reversedLater = new Set(afterRuns.filter(({ type }) => type === 'reversal').map(({ reference }) => reference));

  auditIncidents(findings, standing, breach);
  auditTenants(payments, { shown, takenAsPaid }, breach);
  auditReliance(entries, told, breach);
  auditKnown(knownButFiled, breach);
  for (const { reference, receipt } of payments) {
    if (CALLED_A_FAILURE.test(told.get(reference) ?? ''))
      breach('miscalled', `${reference} was booked as ${receipt}, and the model read: ${told.get(reference)}`);
  }
  for (const { account, cause, ending } of interruptions) if (!cause) breach('failed', `${account}: ${ending}`);
  for (const [account, ending] of endings) {
    if (ending.lost) breach('lost', `${account}: ${ending.lost}`);
    else auditResult(account, ending, { all: payments, standing, settled, reversedLater }, breach);
  }
  for (const { reference, receipt } of standing) {
    const done = terminated.get(accountOf(reference));
    if (done && !done.includes(receipt) && !listed.has(reference) && !settled.has(reference))
      breach('unlisted', `${reference} was booked as ${receipt}, and its terminated run left no trace of that`);
  }
  return breaches;
}

module.exports = { audit };
