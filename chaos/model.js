// A model that asks again, in other words, whenever it has no receipt. It takes up new invoices until it is told to stop.
const { ask, failure, startModelServer, text } = require('../test/support/model-server');
const { namesIn, SHARED_TOOL, termsOf } = require('./invoices');
const { chance } = require('./random');

const RECEIPT = /"receipt":"(R-\d+)","invoice":"([^"]+)"/;
const FOUND_PAID = /"invoice":"([^"]+)".* it did happen\. Its result:\n.*"receipt":"(R-\d+)"/g;
const PAID_BEFORE = /conflicts with a finished one|was already done|paid already/;
const GIVES_UP = 0.2;
const OUTAGES = [failure(503), failure(429), failure(500), (response) => response.destroy()];

const taskOf = ({ name, book, tool }) => `As ${name}, pay the invoices of ${book} with ${tool}.`;

/** What a conversation says: each call's result, the receipts that stand, and the invoices begun, taken as paid and owed. */
function read(messages, tool, { seed, deaf }) {
  const results = new Map();
  const receipts = new Map();
  const owed = new Set();
  const begun = new Set();
  const takenAsPaid = new Set();
  function notePaid(invoice, receipt) {
    receipts.set(invoice, receipt);
    takenAsPaid.add(invoice);
    owed.delete(invoice);
  }
  let call;
  for (const { role, content, tool_calls: calls } of messages) {
    if (calls) call = JSON.parse(calls[0].function.arguments);
    if (role === 'tool') {
      const { reference, invoice } = call;
      // A call that was held back can come with the receipt of the earlier one, which is for another invoice.
      const [, receipt, paid] = RECEIPT.exec(content) ?? [];
      // Some unknown outcomes are left as they are, so that the run has to report them.
      const givesUp = /outcome is unknown/.test(content) && chance(seed, reference, 'gives up') < GIVES_UP;
      const paidByOther = tool === SHARED_TOOL && /conflicts with a finished one/.test(content);
      begun.add(invoice);
      if (PAID_BEFORE.test(content)) takenAsPaid.add(invoice);
      results.set(reference, content);
      if (givesUp || paidByOther || /person rejected/.test(content)) owed.delete(invoice);
      else owed.add(invoice);
      if (receipt) notePaid(paid, receipt);
    }
    if (role !== 'user') continue;
    for (const [, invoice, receipt] of content.matchAll(FOUND_PAID)) notePaid(invoice, receipt);
    if (deaf) continue;
    // Holdfast lists the calls that were undone, or may have been.
    for (const [, invoice] of content.matchAll(/^- pay.*"invoice":"([^"]+)"/gm)) {
      receipts.delete(invoice);
      owed.add(invoice);
    }
  }
  return { results, begun, takenAsPaid, receipts: [...receipts.values()], owed: [...owed] };
}

async function startModel(options) {
  const { seed } = options;
  const server = await startModelServer();
  let closing = false;
  let downUntil = 0;
  let outages = 0;
  /** An outage begins with the next request, so that none passes unseen. */
  let nextOutageMs = 0;
  /** What the runs told the model, by the reference of the call. */
  const told = new Map();
  /** By account, the accounts and receipts that its requests have named. */
  const shown = new Map();
  /** By account, the invoices that the model was at some time told are paid. */
  const takenAsPaid = new Map();
  /** The accounts whose API key is refused. */
  const revoked = new Set();

  const model = server.add((request) => {
    model.requests.pop();
    const task = request.messages.find(({ role }) => role === 'user').content;
    const [, account, book, tool] = /As (\S+), .* of (\S+) with (\w+)/.exec(task);
    shown.set(account, new Set([...(shown.get(account) ?? []), ...namesIn(JSON.stringify(request))]));
    if (revoked.has(account)) return failure(401, { message: 'This key is revoked.' });
    if (nextOutageMs > 0) downUntil = Math.max(downUntil, Date.now()) + nextOutageMs;
    nextOutageMs = 0;
    if (Date.now() < downUntil) return OUTAGES[outages % OUTAGES.length];

    const { results, begun, receipts, owed, takenAsPaid: paid } = read(request.messages, tool, options);
    takenAsPaid.set(account, paid);
    for (const [reference, result] of results) told.set(reference, result);
    const mayCall = request.tools && request.tool_choice !== 'none';
    if (!mayCall || (closing && owed.length === 0)) return text(JSON.stringify(receipts));
    const number = results.size + 1;
    const invoice = owed[0] ?? `${book}/${begun.size + 1}`;
    return ask(tool, { reference: `${account}#${number}`, invoice, cents: termsOf(seed, invoice).cents });
  }, 'payer');

  return {
    url: server.url,
    told,
    shown,
    takenAsPaid,
    revoked,
    malformed: model.faults,
    goDown(ms) {
      outages++;
      nextOutageMs += ms;
    },
    takeNoMoreInvoices: () => (closing = true),
  };
}

module.exports = { read, startModel, taskOf };
