// The runs whose histories are kept in test/histories.
const { kitOf } = require('./kit');

/**
 * A scenario has:
 * - `agent(kit)`, which its recorded inputs are also fed to.
 * - `drive(start, temporal)`, which plays the caller. By default it starts a run and waits for the end.
 * - `silentAfter(input, attempt)` or `silentBefore`: the worker falls silent after or before that attempt at a model or
 *   tool call. Temporal hears no more of the attempt.
 * - `alsoOn`, another task queue whose workflows belong to it.
 * - `stockServer`, for a server with none of Holdfast's settings.
 */
const scenarios = {
  ...require('./basics'),
  ...require('./lost-workers'),
  ...require('./open-runs'),
  ...require('./approvals'),
  ...require('./compaction'),
  ...require('./endings'),
  ...require('./threads'),
  ...require('./sub-agents'),
  ...require('./waits'),
};

const agentOf = (holdfast, name, models) => scenarios[name].agent(kitOf(holdfast, name, models));

module.exports = { scenarios, agentOf };
