const ROUNDS = 3;

const sum = (values) => values.reduce((total, value) => total + value, 0);

function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

async function timed(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** Samples by contender. They take turns, and a different one opens each round, so that a slow spell is shared. */
async function inRounds(contenders, measure, rounds = ROUNDS) {
  const samples = Object.fromEntries(contenders.map(({ name }) => [name, []]));
  for (let round = 0; round < rounds; round++) {
    const first = round % contenders.length;
    for (const each of [...contenders.slice(first), ...contenders.slice(0, first)]) {
      samples[each.name].push(await measure(each));
    }
  }
  return samples;
}

/** The median of each round's own ratio, which a slow spell of the machine moves less than it does a ratio of medians. */
const ratioByRound = (values, others) => median(values.map((value, round) => value / others[round]));

/** What Temporal stores for a workflow, over all the executions that continue-as-new made of it. */
async function historyOf({ temporal }, workflowId) {
  const { namespace } = temporal.options;
  const sizes = [];
  let runId;
  do {
    sizes.push((await temporal.workflow.getHandle(workflowId, runId).describe()).historySize);
    const request = { namespace, execution: { workflowId, runId }, maximumPageSize: 1 };
    const { history } = await temporal.workflowService.getWorkflowExecutionHistory(request);
    runId = history.events[0].workflowExecutionStartedEventAttributes.continuedExecutionRunId;
  } while (runId);
  return { bytes: sum(sizes), executions: sizes.length };
}

const figure = (value, digits = 0) =>
  value.toLocaleString('en-US', { minimumFractionDigits: digits, maximumFractionDigits: digits });
const range = (values, digits) => `${figure(Math.min(...values), digits)} to ${figure(Math.max(...values), digits)}`;

const target =
  (relation, holds) =>
  (what, value, limit, digits = 2) => ({
    what,
    wanted: `${relation} ${figure(limit, digits)}`,
    measured: figure(value, digits),
    met: holds(value, limit),
  });
const atMost = target('at most', (value, limit) => value <= limit);
const atLeast = target('at least', (value, limit) => value >= limit);
const under = target('under', (value, limit) => value < limit);

module.exports = { sum, median, timed, inRounds, ratioByRound, historyOf, figure, range, atMost, atLeast, under };
