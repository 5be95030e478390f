// What workers knew: each tool notes in a file that it ended in time, with a receipt or a clear refusal.
const fs = require('node:fs');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const { accountOf } = require('./invoices');

/** For a worker to pass on what it knows. It may be frozen or blocked for 13 s of that. */
const TELL_MS = 20_000;

const fileIn = (folder) => path.join(folder, 'known.jsonl');

const noteKnown = (folder, entry) =>
  fs.appendFileSync(fileIn(folder), `${JSON.stringify({ ...entry, at: Date.now() })}\n`);

/** When a worker's time is up, if it began at `at`. It starts anew after an outage. `outages` are in order. */
const dueAfter = (at, outages) =>
  outages.reduce((due, { from, to = Infinity }) => (from < due ? Math.max(due, to + TELL_MS) : due), at + TELL_MS);

/** `outages` and `fleet.endedAt` fill up as the faults strike. */
function watchKnown({ folder, client, fleet, outages, wasTerminated }) {
  fs.appendFileSync(fileIn(folder), '');
  /** A terminated run's call is left to a person. */
  function entries() {
    const lines = fs.readFileSync(fileIn(folder), 'utf8').split('\n').slice(0, -1);
    return lines.map((line) => JSON.parse(line)).filter(({ reference }) => !wasTerminated(accountOf(reference)));
  }
  const hasLived = ({ worker }, dueAt) => (fleet.endedAt.get(worker) ?? Infinity) > dueAt;

  return {
    /** People wait for this before they settle the calls that `text` names, so that they cover for no worker. */
    async workersHadTime(text) {
      for (const entry of entries().filter(({ reference }) => text.includes(JSON.stringify(reference)))) {
        const isPending = (dueAt) => Date.now() < dueAt && hasLived(entry, dueAt);
        while (isPending(dueAfter(entry.at, outages) + 1_000)) await sleep(200);
      }
    },

    /** The outcomes that were filed as unknown although a worker knew them, with when and by whom they were settled. */
    async filed() {
      const known = entries();
      const found = [];
      for await (const { workflowId, memo } of client.temporal.workflow.list({
        query: 'WorkflowType="agentOutcome"',
      })) {
        const { args, undo } = memo.holdfast;
        const entry = known.findLast((each) => each.reference === args.reference && each.undo === undo);
        if (!entry) continue;
        const handle = client.temporal.workflow.getHandle(workflowId);
        const dueAt = dueAfter(entry.at, outages);
        await sleep(Math.max(0, dueAt - Date.now()));
        const { startTime, closeTime } = await handle.describe();
        const by = closeTime && (await handle.result()).by;
        const times = { dueAt, filedAt: startTime.getTime(), settledAt: closeTime?.getTime() };
        found.push({ ...entry, ...times, by, hasLived: hasLived(entry, dueAt) });
      }
      return found;
    },
  };
}

module.exports = { dueAfter, noteKnown, watchKnown };
