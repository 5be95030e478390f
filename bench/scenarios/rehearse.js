const { figure, timed, under } = require('../measure');
const root = require('../root');

const STEPS = 10;

module.exports = async (stage) => {
  const { defineAgent, defineTool } = root('holdfast');
  const { rehearse, scriptedModel } = root('holdfast/testing');
  const { z } = root('zod');
  const tool = (name, effect) =>
    defineTool({ name, effect, description: name, input: z.object({ step: z.int() }), run: () => 'ok' });
  const tools = [tool('look', 'read'), tool('pay', 'write')];
  const agent = defineAgent({ name: 'clerk', instructions: 'Work.', model: scriptedModel([]), tools });

  const steps = Array.from({ length: STEPS - 1 }, (_, step) => {
    const { name, definition } = tools[step % 2];
    const call = { tool: name, args: { step } };
    const result = { id: `${step + 1}.1`, effect: definition.effect, outcome: 'done', result: 'x'.repeat(1_000) };
    return { reply: { text: '', calls: [call] }, calls: [{ ...call, ...result }] };
  });
  const tokens = { inputTokens: 0, cachedTokens: 0, outputTokens: 0, tokens: 0 };
  const recordings = Array.from({ length: stage.scaled(1_000) }, (_, index) => ({
    version: 1,
    runId: `run-${index}`,
    agent: agent.name,
    startedAt: new Date().toISOString(),
    input: 'Go.',
    options: {},
    steps: [...steps, { reply: { text: 'Done.', calls: [] }, calls: [] }],
    ending: { status: 'completed', output: 'Done.' },
    usage: { ...tokens, modelCalls: STEPS, toolCalls: STEPS - 1, costUsd: 0, estimated: false, unpriced: false },
  }));

  const ms = await timed(async () => {
    const { passed, problems } = await rehearse(agent, recordings, { recordedReplies: true });
    if (!passed) throw new Error(`An unchanged agent did not rehearse as the same. ${problems[0]}`);
  });
  return {
    title: `Rehearsing runs of ${STEPS} steps with their recorded replies`,
    head: ['Runs', 'Seconds'],
    rows: [[recordings.length, figure(ms / 1_000, 1)]],
    targets: [under('Rehearsal, seconds', ms / 1_000, 60)],
  };
};
