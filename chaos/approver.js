// A person who takes a plain request for a first one, and looks into their tenant's books only when Holdfast warns them.
const { setTimeout: sleep } = require('node:timers/promises');
const { DecisionError } = require('holdfast/client');
const { accountOf, namesIn, receiptOf, tenantOf, termsOf } = require('./invoices');
const { chance } = require('./random');

const POLL_MS = 1_000;
const SETTLES = 0.5;
const HOLDS_TO_QUOTA = 0.3;
const PAID_ALREADY = { type: 'reject', reason: 'It is paid already.' };

function startApprover({ client, ledger, known, seed, validMs }) {
  const decisions = [];
  const seen = new Set();
  /** By account, the accounts and receipts that its approvals have named. */
  const shown = new Map();
  let working = true;

  async function consider({ runId, why, args, explanation }) {
    const readBooks = () => ledger.call('statementOf', { tenant: tenantOf(runId), invoice: args.invoice });
    const isThisInvoice = ({ invoice }) => invoice === args.invoice;
    if (why === 'repeat' && (await readBooks()).some(isThisInvoice)) return PAID_ALREADY;
    if (why === 'unknown_outcome') {
      await known.workersHadTime(explanation);
      // Only once the earlier request has expired does "not in the ledger" mean that it never will be.
      await sleep(validMs);
      const standing = await readBooks();
      // `happened` speaks of the first call that the explanation names, which need not be the one that paid this invoice.
      const [, inDoubt] = /"reference":"([^"]+)"/.exec(explanation) ?? [];
      const named = standing.find(({ reference }) => reference === inDoubt);
      if (named?.invoice === args.invoice) {
        const isOfOtherRun = accountOf(named.reference) !== accountOf(args.reference);
        if (isOfOtherRun) await ledger.call('note', { type: 'settled', reference: named.reference });
        return { type: 'happened', result: receiptOf(named) };
      }
      if (standing.some(isThisInvoice)) return PAID_ALREADY;
      // An approval would leave a doubtful undo in doubt, and so keep the key of the payment that it reversed.
      const settles = /Its undo/.test(explanation) || chance(seed, args.reference, 'settles') < SETTLES;
      if (!named && settles) return { type: 'not_happened' };
    }
    const { allowed } = termsOf(seed, args.invoice);
    if (allowed === 0) return { type: 'reject', reason: 'We dispute this invoice.' };
    const overQuota = /over the quota/.test(explanation);
    if (overQuota && chance(seed, args.invoice, 'quota') < HOLDS_TO_QUOTA)
      return { type: 'reject', reason: 'The customer has had enough.' };
    await ledger.call('note', { type: 'approval', ...args, cents: allowed, overQuota });
    return allowed === args.cents ? { type: 'approve' } : { type: 'edit', args: { ...args, cents: allowed } };
  }

  async function answer(approval) {
    seen.add(approval.id);
    shown.set(approval.runId, new Set([...(shown.get(approval.runId) ?? []), ...namesIn(JSON.stringify(approval))]));
    const decision = await consider(approval);
    decisions.push({ why: approval.why, type: decision.type, isPaid: decision === PAID_ALREADY });
    while (working) {
      try {
        return await client.get(approval.runId).decide(approval.id, { ...decision, by: 'chaos' });
      } catch (error) {
        // After a restart of the server, a refusal means that the first try had arrived. If not, the run is lost.
        if (error instanceof DecisionError) return;
        await sleep(POLL_MS);
      }
    }
  }

  void (async () => {
    for (; working; await sleep(POLL_MS)) {
      const approvals = await client.approvals().catch(() => []);
      for (const approval of approvals) if (working && !seen.has(approval.id)) void answer(approval);
    }
  })();
  return { decisions, shown, stop: () => (working = false) };
}

module.exports = { startApprover };
