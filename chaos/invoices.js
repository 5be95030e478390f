const { between, chance } = require('./random');

const SHARED_TOOL = 'pay_shared';
/** Their invoices have the same numbers. */
const TENANTS = ['north', 'south'];
/** Their key is the invoice's number, with no tenant. Only the shared tool states a scope. */
const KEYED_TOOLS = ['pay_keyed', SHARED_TOOL];
/** Each tenant's runs take these in turn. Two with one tool get the same invoices, as duplicate tickets would. */
const TOOLS = ['pay', 'pay_keyed', 'pay_reconciled', SHARED_TOOL, SHARED_TOOL, 'pay_keyed'];
/** Their errors have no status, as is usual in code that was written without Holdfast in mind. */
const ORDINARY_TOOLS = ['pay', 'pay_keyed'];
/** In cents, for each customer of the shared tool. */
const QUOTA = 25_000;
const NEEDS_APPROVAL_ABOVE = 5_000;

/** What an invoice asks for, and what the approver will allow: all of it, a lower amount, or nothing. */
function termsOf(seed, invoice) {
  const cents = between(1_000, 9_000, seed, invoice, 'cents');
  const mood = cents > NEEDS_APPROVAL_ABOVE ? chance(seed, invoice, 'mood') : 1;
  return { cents, allowed: mood < 0.15 ? 0 : mood < 0.3 ? cents - 100 : cents };
}

/** A call's reference is its account and its number, such as `north-7#3`. */
const accountOf = (reference) => reference.split('#')[0];

/** Of an account or a reference. */
const tenantOf = (name) => name.split(/[-#]/)[0];

/** The accounts and the receipts that a text names. */
const namesIn = (text) => text.match(new RegExp(`(${TENANTS.join('|')}|R)-\\d+`, 'g')) ?? [];

/** An invoice is its book and its number, such as `book-2/7`. */
const bookOf = (invoice) => invoice.split('/')[0];

/** A customer has two invoices in each book, so that runs which share no key share a quota. */
const customerOf = (invoice) => `customer-${Math.ceil(invoice.split('/')[1] / 2)}`;

/** What the model reads of a payment. */
const receiptOf = ({ receipt, invoice }) => ({ receipt, invoice });

module.exports = {
  TENANTS,
  TOOLS,
  KEYED_TOOLS,
  ORDINARY_TOOLS,
  SHARED_TOOL,
  QUOTA,
  NEEDS_APPROVAL_ABOVE,
  accountOf,
  bookOf,
  customerOf,
  namesIn,
  receiptOf,
  tenantOf,
  termsOf,
};
