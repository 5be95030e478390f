// A model that asks again, in other words, whenever it has no receipt. It takes up new invoices until it is told to stop.
const { ask, startModelServer, text, toolResults } = require('../test/support/model-server');
const { termsOf } = require('./invoices');
const { chance } = require('./random');

const RECEIPT = /R-\d+/;
const GIVES_UP = 0.2;

const taskOf = (account, tool) => `Pay the invoices of ${account} with ${tool}.`;

async function startModel(seed) {
  const server = await startModelServer();
  let closing = false;
  /** What the runs told the model, by the reference of the call. */
  const told = new Map();

  const model = server.add((request) => {
    model.requests.pop();
    const task = request.messages.find(({ role }) => role === 'user').content;
    const [, account, tool] = /of (\S+) with (\w+)/.exec(task);
    const calls = request.messages.flatMap(({ tool_calls = [] }) => tool_calls);
    const results = toolResults(request);
    const pay = (invoice) =>
      ask(tool, { reference: `${account}#${calls.length + 1}`, invoice, cents: termsOf(seed, invoice).cents });

    if (calls.length > 0) {
      const { reference, invoice } = JSON.parse(calls.at(-1).function.arguments);
      const result = results.at(-1);
      told.set(reference, result);
      // Some unknown outcomes are left as they are, so that the run has to report them.
      const givesUp = /outcome is unknown/.test(result) && chance(seed, reference, 'gives up') < GIVES_UP;
      if (!RECEIPT.test(result) && !/person rejected/.test(result) && !givesUp) return pay(invoice);
      if (closing) return text(JSON.stringify(results.flatMap((each) => each.match(RECEIPT) ?? [])));
    }
    return pay(`${account}/invoice-${calls.length + 1}`);
  }, 'payer');

  return { url: server.url, told, malformed: model.faults, takeNoMoreInvoices: () => (closing = true) };
}

module.exports = { startModel, taskOf };
