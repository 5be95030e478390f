// The runs whose histories are kept in test/histories.
const { kitOf } = require('./kit');

/**
 * A scenario has:
 * - `agent(kit)`, which its recorded inputs are also fed to.
 * - `drive(start, temporal, worker, client)`, which plays the caller. By default it starts a run and waits for the end. It can
 *   `stop()` the worker and `start()` another.
 * - `silentAfter(input, attempt)` or `silentBefore`: the worker falls silent after or before that attempt at a model or
 *   tool call. Temporal hears no more of the attempt until the worker stops. `worker.isSilent` says that it has begun.
 * - `alsoOn`, another task queue whose workflows belong to it. Such a scenario gets a server to itself.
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
  ...require('./side-effects'),
  ...require('./across-runs'),
  ...require('./incidents'),
};

const agentOf = (holdfast, name, models) => scenarios[name].agent(kitOf(holdfast, name, models));

module.exports = { scenarios, agentOf };
