import { z } from 'zod';
import { play, spyTool } from '../../support/play';

const CALL = '{"name": "pay", "arguments": {"cents": 1}}';

async function afterSaying(text, definition) {
  const pay = spyTool('pay', 'write');
  const ending = await play({ tools: [pay], ...definition }, [text, 'second try']);
  expect(pay.calls).toEqual([]);
  return { output: ending.output, told: ending.requests.at(-1).messages.at(-1).content };
}

test.each([
  `<tool_call>\n${CALL}\n</tool_call>`,
  'I will pay.\n\n<function=pay>\n<parameter=cents>\n1\n</parameter>\n</function>',
  '<tool_call>pay\n<arg_key>cents</arg_key><arg_value>1</arg_value></tool_call>',
  `<|python_tag|>${CALL}`,
  '<function_calls>\n<invoke name="pay">\n<parameter name="cents">1</parameter>',
  `[TOOL_CALLS][${CALL}]`,
  '[TOOL_CALLS]pay[ARGS]{"cents":1}',
  '<|tool_call_begin|>functions.pay:0<|tool_call_argument_begin|>{}',
  '<|channel|>commentary to=functions.pay <|constrain|>json<|message|>{}',
  CALL,
  `[${CALL}]`,
  `\`\`\`json\n${CALL}\n\`\`\``,
  `Paying now.\n${CALL}`,
  '[pay(cents=1)]',
  `<think>Pay.</think>\n<tool_call>${CALL}</tool_call>`,
])('the call written as %j is fed back, and does not run', async (text) => {
  expect(await afterSaying(text)).toEqual({ output: 'second try', told: expect.stringContaining('written as text') });
});

test.each([
  `The format is:\n\`\`\`\n<tool_call>${CALL}</tool_call>\n\`\`\`\nThat is all.`,
  `Write \`<tool_call>${CALL}</tool_call>\` to pay.`,
  `The page says:\n> <tool_call>${CALL}</tool_call>`,
  'Hermes models put a call between <tool_call> and its closing tag.',
  '{"name": "Ann", "arguments": {"for": 2}}',
  '{"name": "pay", "description": "Pays.", "parameters": {}}',
  'pay(cents=1) is what I would call.',
  'Such models write `<think>a draft</think>` first.',
  'They end it with:\n```\n</think>\n```',
])('%j only quotes, and is the answer', async (text) => {
  expect((await afterSaying(text)).output).toBe(text);
});

test('an agent with no tools may answer with what looks like a call', async () => {
  const text = `<tool_call>${CALL}</tool_call>`;
  expect((await afterSaying(text, { tools: [] })).output).toBe(text);
});

test('a structured answer may describe a call', async () => {
  const output = z.object({ name: z.string(), arguments: z.looseObject({}) });
  expect((await afterSaying(CALL, { output })).output).toEqual(JSON.parse(CALL));
});

test.each([
  '<think>\nEasy.\n</think>\n\n42',
  ' <thinking>a</thinking><think></think>42',
  '[THINK]Easy.[/THINK]42',
  'The template opened this block.\n</think>\n42',
  `<think>I could send <tool_call>${CALL}</tool_call></think>42`,
])('the thinking in %j is no part of the answer', async (text) => {
  expect((await afterSaying(text)).output).toBe('42');
});

test.each(['<think>Easy.</think>', '<think>It never ends'])('%j has no answer, and is fed back', async (text) => {
  expect(await afterSaying(text)).toEqual({ output: 'second try', told: expect.stringContaining('only thinking') });
});

test('a structured answer is read after its think block', async () => {
  const { output } = await afterSaying('<think>{"n":1}</think>{"n":2}', { output: z.object({ n: z.int() }) });
  expect(output).toEqual({ n: 2 });
});
