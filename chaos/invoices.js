const { between, chance } = require('./random');

const TOOLS = ['pay', 'pay_keyed', 'pay_reconciled'];
const NEEDS_APPROVAL_ABOVE = 5_000;

/** What an invoice asks for, and what the approver will allow: all of it, a lower amount, or nothing. */
function termsOf(seed, invoice) {
  const cents = between(1_000, 9_000, seed, invoice, 'cents');
  const mood = cents > NEEDS_APPROVAL_ABOVE ? chance(seed, invoice, 'mood') : 1;
  return { cents, allowed: mood < 0.15 ? 0 : mood < 0.3 ? cents - 100 : cents };
}

/** A call's reference is its account and its number, such as `account-7#3`. */
const accountOf = (reference) => reference.split('#')[0];

/** What the model reads of a payment. */
const receiptOf = ({ receipt, invoice }) => ({ receipt, invoice });

module.exports = { TOOLS, NEEDS_APPROVAL_ABOVE, accountOf, receiptOf, termsOf };
