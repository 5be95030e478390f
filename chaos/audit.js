const { accountOf, NEEDS_APPROVAL_ABOVE, termsOf } = require('./invoices');

const CALLED_A_FAILURE = /^Error \((?!unknown_outcome)/;

/** Goes through the ledger in order, and returns the payments that stand at its end. */
function auditLedger(seed, entries, breach) {
  const standing = new Set();
  const references = new Set();
  const approved = new Set();
  const mayUndo = new Set();
  const reversedKeys = new Set();
  const callOf = ({ reference, invoice, cents }) => `${reference} ${invoice} ${cents}`;

  function pay(payment) {
    const { reference, invoice, cents, receipt, key } = payment;
    const earlier = [...standing].find((each) => each.invoice === invoice);
    if (earlier) breach('duplicate', `${invoice} was paid as ${earlier.receipt} and as ${receipt}`);
    else if (references.has(reference)) breach('duplicate', `${reference} ran again, as ${receipt}`);
    // An approval is good for one payment.
    if (termsOf(seed, invoice).cents > NEEDS_APPROVAL_ABOVE && !approved.delete(callOf(payment)))
      breach('unapproved', `${receipt} paid ${cents} cents for ${invoice}`);
    if (reversedKeys.has(key)) breach('reusedKey', `${receipt} has the key of a payment that was reversed`);
    references.add(reference);
    standing.add(payment);
  }

  function reverse({ reference }) {
    const payment = [...standing].find((each) => each.reference === reference);
    if (!mayUndo.has(accountOf(reference))) breach('undone', `${reference} was reversed with no lasting cause`);
    if (!payment) return breach('duplicate', `${reference} was reversed though it did not stand`);
    standing.delete(payment);
    reversedKeys.add(payment.key);
  }

  for (const entry of entries) {
    if (entry.type === 'payment') pay(entry);
    if (entry.type === 'reversal') reverse(entry);
    if (entry.type === 'approval') approved.add(callOf(entry));
    if (entry.type === 'may_undo') mayUndo.add(entry.account);
    if (entry.type === 'retry') mayUndo.delete(entry.account);
  }
  return standing;
}

/** Compares a run's result with the payments of its account. */
function auditResult(account, { output, unknownOutcomes, usage }, payments, standing, breach) {
  const reported = JSON.parse(output);
  for (const { receipt, invoice, reference } of payments.filter((payment) => standing.has(payment))) {
    if (!reported.includes(receipt) && !unknownOutcomes.some(({ args }) => args.reference === reference))
      breach('unreported', `${receipt} for ${invoice} is neither done nor unknown`);
  }
  for (const receipt of reported) {
    const payment = payments.find((each) => each.receipt === receipt);
    if (!payment) breach('invented', `${account} reported ${receipt}`);
    else if (!standing.has(payment)) breach('stale', `${account} reported ${receipt}, which was reversed`);
  }
  if (usage.toolCalls < payments.length)
    breach('forgotten', `${account} counts ${usage.toolCalls} calls for ${payments.length} payments`);
}

/**
 * Compares the ledger with what the runs reported, and returns the breaches as `{ kind, detail }`. `endings` maps each
 * account to its run's result, or to `{ lost }`, and `told` each call's reference to what the model read of it.
 */
function audit({ seed, entries, endings, interruptions, told }) {
  const breaches = [];
  const breach = (kind, detail) => void breaches.push({ kind, detail });
  const standing = auditLedger(seed, entries, breach);
  const payments = entries.filter(({ type }) => type === 'payment');

  for (const { reference, receipt } of payments) {
    if (CALLED_A_FAILURE.test(told.get(reference) ?? ''))
      breach('miscalled', `${reference} was booked as ${receipt}, and the model read: ${told.get(reference)}`);
  }
  for (const { account, cause, ending } of interruptions) if (!cause) breach('failed', `${account}: ${ending}`);
  for (const [account, ending] of endings) {
    const own = payments.filter(({ reference }) => accountOf(reference) === account);
    if (ending.lost) breach('lost', `${account}: ${ending.lost}`);
    else auditResult(account, ending, own, standing, breach);
  }
  return breaches;
}

module.exports = { audit };
