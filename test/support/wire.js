// A proxy on loopback in front of a Temporal server, which counts the requests that pass.
const { once } = require('node:events');
const http2 = require('node:http2');

const { temporal } = require(require.resolve('@temporalio/proto', { paths: [require.resolve('@temporalio/client')] }));

/** A gRPC message follows one byte for compression and four for its length. */
const messageOf = (frame) => (frame[0] ? require('node:zlib').gunzipSync(frame.subarray(5)) : frame.subarray(5));

/** The requests and the commands that Temporal Cloud bills as one action each. */
const BILLED_REQUEST =
  /^(Start|Signal|SignalWithStart|Update)WorkflowExecution$|^(QueryWorkflow|RecordActivityTaskHeartbeat|ExecuteMultiOperation)$/;
const BILLED_COMMAND =
  /^(scheduleActivityTask|startTimer|startChild|signalExternal|continueAsNew|upsertWorkflowSearch)/;

/** The local activities of one workflow task count as one action together. */
function actionsOfTask({ commands }) {
  const isLocal = (command) => command.recordMarkerCommandAttributes?.markerName === 'core_local_activity';
  return commands.filter(({ attributes }) => BILLED_COMMAND.test(attributes)).length + Number(commands.some(isLocal));
}

async function startWire(target) {
  const wire = {
    /** How often each method was called. */
    calls: {},
    /** Without those of retries, which the server makes by itself. */
    actions: 0,
    /** The workflow id of each request for history. */
    historiesRead: [],
    /** The size of all answers, as they came over the wire. */
    bytesRead: 0,
    reset: () => Object.assign(wire, { calls: {}, actions: 0, historiesRead: [], bytesRead: 0 }),
  };
  const readers = {
    RespondWorkflowTaskCompleted: (request) => (wire.actions += actionsOfTask(request)),
    GetWorkflowExecutionHistory: ({ execution }) => wire.historiesRead.push(execution.workflowId),
  };
  function count(method, stream) {
    wire.calls[method] = (wire.calls[method] ?? 0) + 1;
    if (BILLED_REQUEST.test(method)) wire.actions++;
    if (!readers[method]) return;
    const chunks = [];
    const request = () => temporal.api.workflowservice.v1[`${method}Request`].decode(messageOf(Buffer.concat(chunks)));
    stream.on('data', (chunk) => chunks.push(chunk));
    stream.on('end', () => stream.aborted || readers[method](request()));
  }

  const options = { maxSessionMemory: 1_000 };
  const sessions = new Set();
  let session;
  /** A production server closes each connection after five minutes. */
  function upstream() {
    if (!session || session.closed || session.destroyed) {
      session = http2.connect(`http://${target}`, options).on('error', () => {});
      sessions.add(session);
    }
    return session;
  }
  const server = http2.createServer(options).on('session', (incoming) => sessions.add(incoming));
  server.on('stream', (stream, headers) => {
    count(headers[':path'].split('/').at(-1), stream);
    forward(stream, upstream().request(headers), (chunk) => (wire.bytesRead += chunk.length));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return Object.assign(wire, {
    address: `127.0.0.1:${server.address().port}`,
    close() {
      for (const each of sessions) each.destroy();
      server.close();
      return once(server, 'close');
    },
  });
}

function forward(stream, request, onAnswer) {
  let trailers = {};
  stream.on('error', () => {}).on('close', () => request.close(http2.constants.NGHTTP2_CANCEL));
  request.on('error', () => stream.close(http2.constants.NGHTTP2_INTERNAL_ERROR));
  request.on('trailers', (given) => (trailers = given));
  request.on('response', (headers) => {
    if (stream.closed) return;
    // An error has no body, and comes with the headers.
    if ('grpc-status' in headers) return stream.respond(headers, { endStream: true });
    stream.respond(headers, { waitForTrailers: true });
    request.pipe(stream.on('wantTrailers', () => stream.sendTrailers(trailers)));
    request.on('data', onAnswer);
  });
  stream.pipe(request);
}

module.exports = { startWire };
