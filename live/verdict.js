// Tells a protocol fault, which is Holdfast's or the server's, from a mistake of the model.
const { replyIn } = require('./wire');

/** Ways for a run to fail that the model's own words cause. */
const MODEL_ERRORS = [
  'parse_error',
  'empty_reply',
  'cut_off_reply',
  'invalid_output',
  'multiple_outputs',
  'model_refused',
  'content_filtered',
];

const squeeze = (text) => text.replace(/^\s*<think>.*?<\/think>/s, '').replace(/\s/g, '');

/** Holdfast may add defaults and unquote a number, but no plain value may change. */
const keepsValues = (sent, read) =>
  Object.entries(sent).every(
    ([key, value]) => typeof value === 'object' || !(key in read) || `${read[key]}` === `${value}`,
  );

/** How Holdfast's `model` event differs from the reply on the wire, if it does. */
function misreading(reply, event) {
  if (reply.inputTokens && event.usage?.inputTokens !== reply.inputTokens)
    return `${reply.inputTokens} input tokens were counted as ${event.usage?.inputTokens}`;
  if (reply.cutOff || event.purpose) return undefined;
  if (reply.calls.some(({ name }) => name === 'final_answer')) return undefined;

  for (const [index, { name, args }] of reply.calls.entries()) {
    const read = event.calls[index];
    if (args && !(read && keepsValues(args, read.args)))
      return `the call ${name} ${JSON.stringify(args)} was read as ${JSON.stringify(read?.args)}`;
  }
  const text = squeeze(reply.text);
  if (event.problem)
    return event.problem.kind === 'empty_reply' && text ? 'a reply with text was read as empty' : undefined;
  if (event.calls.length === 0 && text.startsWith('<tool_call>'))
    return 'a call written as text was taken for an answer';
  return undefined;
}

function faultsIn({ events, exchanges }) {
  const faults = [];
  const replies = exchanges.map(replyIn).filter(Boolean);
  const read = events.filter(({ type }) => type === 'model');
  if (replies.length !== read.length)
    faults.push(`the server gave ${replies.length} replies, and ${read.length} were read`);
  else faults.push(...replies.flatMap((reply, index) => misreading(reply, read[index]) ?? []));

  for (const [index, event] of events.entries()) {
    if (event.type === 'model_failure' && event.kind !== 'context_overflow')
      faults.push(`a request got no reply (${event.kind}): ${event.message}`);
    if (event.type !== 'end') continue;
    const { status, code, message, output } = event.ending;
    if (code && code !== 'model_failed' && !MODEL_ERRORS.includes(code))
      faults.push(`the run failed (${code}): ${message}`);
    const last = replies[events.slice(0, index).filter(({ type }) => type === 'model').length - 1];
    if (status === 'completed' && typeof output === 'string' && last && squeeze(last.text) !== squeeze(output))
      faults.push(`the answer ${JSON.stringify(last.text)} was read as ${JSON.stringify(output)}`);
  }
  return faults;
}

/** `seen` has the events of a task's runs, the exchanges with the server, and the ledger of side effects. */
function judge(task, seen) {
  const { ending } = seen.events.at(-1) ?? {};
  if (!ending) return { verdict: 'protocol fault', why: 'the run did not end' };
  const faults = [...faultsIn(seen), task.fault?.(seen)].filter(Boolean);
  if (faults.length > 0) return { verdict: 'protocol fault', why: faults.join('; ') };

  const mistake =
    ending.status === 'completed'
      ? task.mistake({ ...seen, output: ending.output })
      : `the run ${ending.status} (${ending.reason ?? ending.code})`;
  return mistake ? { verdict: 'model mistake', why: mistake } : { verdict: 'passed', why: '' };
}

module.exports = { judge };
