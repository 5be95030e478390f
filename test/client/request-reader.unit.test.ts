// Where history lacks a part of a transcript, the reader says so and does not guess.
import { promptToStore } from '../../src/activities/model/stored-prompt';
import { RequestReader } from '../../src/client/history/request-reader';
import { Transcript } from '../../src/workflows/model/transcript';

const user = (content) => ({ role: 'user', content });

/** What the reader makes of the last of these model calls, which all get a reply. */
function lastRequest(calls) {
  const reader = new RequestReader(calls.length);
  const reply = { model: 'm', message: { role: 'assistant', content: '' } };
  const prompt = promptToStore({ instructions: 'Work.', tools: [], failures: [] }, {}, reply);
  const results = calls.map((call, index) => {
    reader.read({ type: 'scheduled', name: 'holdfast.model', eventId: index, input: { ...call, step: index + 1 } });
    return reader.read({ type: 'finished', of: index, result: { ...reply, prompt } });
  });
  return results.at(-1);
}

test('a run that an older worker compacted is not read from its messages before that', () => {
  const transcript = new Transcript([user('One.'), user('Two.')]);
  const calls = [transcript.takeDelta()];
  transcript.rewrite([user('A summary.')]);
  calls.push(transcript.takeDelta());
  transcript.append(user('Three.'));
  calls.push(transcript.takeDelta());

  expect(lastRequest(calls).messages).toEqual([user('A summary.'), user('Three.')]);
  expect(lastRequest(calls.with(1, { transcript: calls[1].transcript }))).toBe('not_stored');
});

test('new messages that would not fit into a payload are left out of the call', () => {
  const transcript = new Transcript([]);
  for (let n = 0; n < 4; n++) transcript.append(user('x'.repeat(300_000)));
  const call = transcript.takeDelta();
  expect(JSON.stringify(call).length).toBeLessThan(100);
  expect(lastRequest([call])).toBe('too_large');
});
