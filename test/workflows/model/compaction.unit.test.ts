import { askUser } from '../../../src';
import { play, spyTool } from '../../support/play';
import { scriptedModel } from '../../../src/testing';

const NOTES = 14;
const call = (name, args) => ({ calls: [{ name, arguments: JSON.stringify(args) }], text: '' });

/** Makes the calls of `opening`, and then writes notes until several summaries were needed. */
async function compacted(opening, options) {
  const note = spyTool('note', 'write');
  const tools = [askUser(), note, spyTool('pay', 'write', undefined, { needsApproval: true })];
  const requests = [];
  const left = [...opening];
  const model = {
    ...scriptedModel(['unused']),
    contextWindow: 6_000,
    async complete(request) {
      requests.push(request);
      if (request.tools.length === 0) return { text: 'Notes were written.', calls: [] };
      if (left.length > 0) return left.shift();
      const count = note.calls.length;
      return count < NOTES ? call('note', { text: `${count} ${'ipsum '.repeat(500)}` }) : { text: 'done', calls: [] };
    },
  };
  const { status } = await play({ model, tools, limits: { modelCalls: 100 } }, ['unused'], { model, ...options });
  expect(status).toBe('completed');
  expect(requests.filter(({ tools }) => tools.length === 0).length).toBeGreaterThan(1);
  return requests.at(-1).messages;
}

test("summaries keep a run's task, correction, answer and rejection in order, and no earlier run's words", async () => {
  const answer = `Use the annex. ${'It has a ramp. '.repeat(60)}`;
  const asks = call('ask_user', { question: 'Which hall?' });
  asks.calls.unshift(...call('note', { text: 'first' }).calls);
  const messages = await compacted([call('pay', { to: 'a' }), asks, call('pay', { to: 'b' })], {
    messages: [
      { role: 'user', content: 'Cancel the picnic.' },
      { role: 'assistant', content: 'It is cancelled.' },
    ],
    decisions: ['Pay nobody before Friday.', { type: 'reject', reason: 'That account is closed.' }],
    answers: [answer],
  });
  expect(messages.filter(({ content }) => content !== '(paused)').slice(0, 7)).toMatchObject([
    { role: 'user', content: 'Go.' },
    { role: 'user', content: 'Pay nobody before Friday.' },
    { calls: [{ name: 'ask_user', args: { question: 'Which hall?' } }] },
    { role: 'tool', content: answer },
    { calls: [{ name: 'pay', args: { to: 'b' } }] },
    { role: 'tool', content: expect.stringContaining('That account is closed.') },
    { role: 'user', content: expect.stringContaining('Notes were written.') },
  ]);
  expect(JSON.stringify(messages)).not.toContain('picnic');
});

test('when people have said more than fits, the run goes on, and its short answers stay', async () => {
  const answers = ['Only on weekdays.', ...Array.from({ length: 6 }, (_, n) => `Log ${n}: ${'line '.repeat(800)}`)];
  const questions = answers.map((_, n) => call('ask_user', { question: `Question ${n}?` }));
  const messages = await compacted(questions, { answers });
  expect(messages.map(({ content }) => content).filter((each) => answers.includes(each))).toEqual([
    answers[0],
    answers[6],
  ]);
  expect(JSON.stringify(messages).length).toBeLessThan(6_000 * 4);
});
