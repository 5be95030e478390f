// Recordings written by hand, and an agent that logs all of its code that must not run in a rehearsal.
const { z } = require('zod');
const { defineAgent, defineTool } = require('../../src');
const { NO_USAGE } = require('../../src/protocol');
const { scriptedModel } = require('../../src/testing');

const read = (args, result, more) => ({ tool: 'look', effect: 'read', args, outcome: 'done', result, ...more });
const paid = (args, more) => ({ tool: 'pay', effect: 'write', args, outcome: 'done', result: 'paid', ...more });

/** A step is an answer, a call, a list of calls, or `{ calls, text, then }`. */
function recordingOf(steps, more) {
  const whole = steps.map((step, index) => {
    const short = typeof step === 'string' ? { text: step } : Array.isArray(step) || step.tool ? { calls: step } : step;
    const { text = '', calls: given = [], ...rest } = short;
    const calls = [given].flat().map((call, position) => ({ id: `${index + 1}.${position + 1}`, ...call }));
    const made = calls.map(({ tool, args, askedArgs }) => ({ tool, args: askedArgs ?? args }));
    return { reply: { text, calls: made }, calls, ...rest };
  });
  const ending = { status: 'completed', output: whole.at(-1)?.reply.text };
  const start = { version: 1, runId: 'r', agent: 'clerk', startedAt: '2026-01-01T00:00:00.000Z', input: 'Go.' };
  return { ...start, options: {}, steps: whole, ending, usage: NO_USAGE, ...more };
}

/** `ran` gets the name of each such function that is called. */
function clerkOf(ran, { pay, look, tools = [], ...definition } = {}) {
  const logs = (name, result) => () => (ran.push(name), result);
  const input = z.object({ id: z.string(), cents: z.number().optional(), note: z.string().optional() });
  const ofWrite = { undo: logs('undo'), reconcile: logs('reconcile', { happened: false }), preview: logs('preview') };
  return defineAgent({
    name: 'clerk',
    instructions: 'Help.',
    model: scriptedModel([]),
    tools: [
      defineTool({ name: 'look', description: 'Looks.', input, effect: 'read', run: logs('look', 'live'), ...look }),
      defineTool({
        ...{ name: 'pay', description: 'Pays.', input, run: logs('pay') },
        ...(pay?.effect !== 'read' && ofWrite),
        ...pay,
      }),
      ...tools,
    ],
    onFailure: 'undo',
    onEnd: logs('onEnd'),
    onApproval: logs('onApproval'),
    onApprovalClosed: logs('onApprovalClosed'),
    authorize: logs('authorize', true),
    ...definition,
  });
}

module.exports = { clerkOf, paid, read, recordingOf };
