// The recorded histories, and a Temporal client that serves them with no server.
const fs = require('node:fs');
const path = require('node:path');
const { Client } = require('@temporalio/client');
const { historyFromJSON } = require('@temporalio/common/lib/proto-utils');

const FOLDER = path.join(__dirname, '../histories');
const names = fs.readdirSync(FOLDER).flatMap((file) => (file.endsWith('.json') ? path.basename(file, '.json') : []));
const historyFile = (name) => path.join(FOLDER, `${name}.json`);
const eventsFile = (name) => path.join(FOLDER, 'events', `${name}.json`);
const executionsOf = (name) => JSON.parse(fs.readFileSync(historyFile(name), 'utf8'));

const NOT_FOUND = 5;
const CLOSE_EVENT_ONLY = 2;
const RUNNING = 1;
/** Temporal's WorkflowExecutionStatus, by the event that closes an execution. */
const CLOSED = { Completed: 2, Failed: 3, Canceled: 4, Terminated: 5, ContinuedAsNew: 6, TimedOut: 7 };

/** The event at which a reset made this execution. What comes before it is copied from another. */
const resetOf = (events) => events.findLast((each) => each.workflowTaskFailedEventAttributes?.newRunId);

const executionIdOf = (events) =>
  resetOf(events)?.workflowTaskFailedEventAttributes.newRunId ??
  events[0].workflowExecutionStartedEventAttributes.originalExecutionRunId;

function describe(workflowId, events) {
  const started = events[0].workflowExecutionStartedEventAttributes;
  const { workflowType, taskQueue, firstExecutionRunId, parentWorkflowExecution } = started;
  const closed = Object.keys(CLOSED).find((how) => events.at(-1)[`workflowExecution${how}EventAttributes`]);
  return {
    execution: { workflowId, runId: executionIdOf(events) },
    type: workflowType,
    parentExecution: parentWorkflowExecution,
    taskQueue: taskQueue.name,
    firstRunId: firstExecutionRunId,
    status: CLOSED[closed] ?? RUNNING,
    startTime: (resetOf(events) ?? events[0]).eventTime,
    closeTime: closed && events.at(-1).eventTime,
  };
}

/** Through the wire format, which gives numbers the types that they have in a server's reply. */
function asReceived(json) {
  const history = historyFromJSON(json);
  const History = history.constructor;
  return History.decode(History.encode(history).finish());
}

/** Answers the calls that reading a run takes, as Temporal did when it held these executions. */
function serve(executions) {
  const began = ({ history: { events } }) => Date.parse((resetOf(events) ?? events[0]).eventTime);
  const newestFirst = executions.toSorted((a, b) => began(b) - began(a));
  const received = new Map();

  function eventsOf({ workflowId, runId }) {
    const found = newestFirst.find(
      (each) => each.workflowId === workflowId && (!runId || runId === executionIdOf(each.history.events)),
    );
    if (found && !received.has(found)) received.set(found, asReceived(found.history).events);
    if (found) return received.get(found);
    throw Object.assign(new Error('Not found.'), { code: NOT_FOUND, details: 'Not found.', metadata: {} });
  }

  const workflowService = {
    describeWorkflowExecution: async ({ execution }) => ({
      workflowExecutionInfo: describe(execution.workflowId, eventsOf(execution)),
      pendingActivities: [],
      pendingChildren: [],
    }),
    async listWorkflowExecutions() {
      const all = executions.map(({ workflowId, history }) => describe(workflowId, asReceived(history).events));
      const closed = ({ closeTime }) =>
        closeTime ? Number(closeTime.seconds) + closeTime.nanos / 1e9 : Number.MAX_VALUE;
      return { executions: all.filter(({ type }) => type.name === 'agentRun').sort((a, b) => closed(b) - closed(a)) };
    },
    async getWorkflowExecutionHistory({ execution, historyEventFilterType, maximumPageSize, nextPageToken }) {
      const all = eventsOf(execution);
      if (historyEventFilterType === CLOSE_EVENT_ONLY) return { history: { events: all.slice(-1) } };
      const from = Number(nextPageToken?.toString() ?? 0);
      const to = from + (maximumPageSize || all.length);
      return { history: { events: all.slice(from, to) }, nextPageToken: Buffer.from(to < all.length ? `${to}` : '') };
    },
    async getWorkflowExecutionHistoryReverse({ execution, maximumPageSize, nextPageToken }) {
      const all = eventsOf(execution).toReversed();
      const from = Number(nextPageToken?.toString() ?? 0);
      const to = from + maximumPageSize;
      return { history: { events: all.slice(from, to) }, nextPageToken: Buffer.from(to < all.length ? `${to}` : '') };
    },
  };
  const call = (_, work) => work();
  return new Client({
    connection: { workflowService, plugins: [], withAbortSignal: call, withDeadline: call, withMetadata: call },
  });
}

/** What an AgentClient tells of a run: its events and, once it has ended, its result or its error. */
async function readRun(client, id) {
  const run = client.get(id);
  const events = [];
  for await (const event of run.events({ follow: false })) events.push(event);
  if (!events.some(({ type, runId }) => type === 'end' && runId === id)) return { id, events };
  const ending = await run.result().then(
    (result) => ({ result }),
    (error) => ({ error: { ...error, message: error.message } }),
  );
  return JSON.parse(JSON.stringify({ id, ...ending, events }));
}

/** The ids of the runs among these executions, sub-agents included. */
function runIdsOf(executions) {
  const isRun = ({ history }) =>
    history.events[0].workflowExecutionStartedEventAttributes.workflowType.name === 'agentRun';
  return [...new Set(executions.filter(isRun).map(({ workflowId }) => workflowId))].sort();
}

module.exports = { names, historyFile, eventsFile, executionsOf, executionIdOf, resetOf, serve, readRun, runIdsOf };
