import fc from 'fast-check';
import { chat } from '../../src/models/openai/chat';
import { DONE } from '../../src/models/openai/wire';

async function outcomeOf(events) {
  const shown = [];
  const stream = (async function* () {
    yield* [...events, DONE];
  })();
  try {
    return { reply: chat.decode(await chat.assemble(stream, (text) => shown.push(text))), shown };
  } catch (error) {
    return { error: error.message.replace(/: .*/s, ''), shown };
  }
}

const mostly = (usual, ...others) => fc.oneof({ arbitrary: usual, weight: 10 }, fc.constantFrom(null, ...others));
const some = (fields) => fc.record(fields, { requiredKeys: [] });
const words = mostly(fc.constantFrom('', 'So ', 'it goes.'), 7, [{ type: 'text', text: 'part' }]);
const nothing = (...others) => mostly(fc.constant(null), ...others);
const call = { index: 0, id: 'a', function: { name: 'look', arguments: '{}' } };

const delta = some({
  role: words,
  content: words,
  refusal: nothing('', 'No.'),
  reasoning: words,
  reasoning_content: words,
  thought_signature: nothing('signed'),
  tool_calls: nothing([call], '', 'junk'),
  function_call: nothing(call.function),
  reasoning_details: nothing([{ type: 'text', text: 'Hm.' }]),
  extra_content: nothing({ google: {} }),
});
const choice = some({
  index: mostly(fc.constant(0), 1, '1'),
  delta: mostly(delta),
  message: nothing({ content: 'Whole.' }),
  finish_reason: nothing('', 'stop', 'length'),
  error: nothing({ message: 'Down.' }),
});
const chunk = some({
  choices: mostly(fc.array(choice, { maxLength: 2 }), 'junk'),
  service_tier: nothing('flex', 3),
  usage: nothing({ prompt_tokens: 5, completion_tokens: 2 }),
});

test('a stream gives the same reply whether or not its plain chunks skip the schema', async () => {
  const throughSchema = (event) => ({ ...event, x_groq: {} });
  await fc.assert(
    fc.asyncProperty(fc.array(chunk, { maxLength: 6 }), async (events) => {
      expect(await outcomeOf(events)).toEqual(await outcomeOf(events.map(throughSchema)));
    }),
    { seed: 15, numRuns: 3_000 },
  );
});
