import { execFile } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { judge } from '../../live/verdict';
import { ask, failure, startModelServer, text, toolResults } from '../support/model-server';

function live(...flags: string[]) {
  const env = { ...process.env, OPENAI_BASE_URL: undefined, OPENAI_API_KEY: undefined };
  return new Promise<{ code: unknown; stdout: string; stderr: string }>((resolve) => {
    execFile(
      process.execPath,
      [path.join(__dirname, '../../live/main.js'), ...flags],
      { env },
      (error, stdout, stderr) => resolve({ code: error ? error.code : 0, stdout, stderr }),
    );
  });
}

test('a refused request is a protocol fault, and a wrong answer is a mistake of the model', async () => {
  const server = await startModelServer();
  const { name } = server.add((request) => {
    const tool = request.tools[0].function.name;
    if (tool === 'search_files') return text('It is 80.');
    if (tool === 'final_answer') return failure(400, { message: 'Unknown field.' });
    return toolResults(request).length > 0 ? text('Done.') : ask('refund', { order: 42, cents: 700 });
  });
  const tasks = ['search', 'structured', 'approval'];
  const { code, stdout, stderr } = await live('--base-url', server.url, '--model', name, '--only', ...tasks);
  await server.close();
  fs.rmSync(/database are in (.*)/.exec(stderr)[1], { recursive: true });

  expect(stdout).toMatch(/\| search \| model mistake .*It is 80/);
  expect(stdout).toMatch(/\| structured \| protocol fault .*Unknown field/);
  expect(stdout).toMatch(/\| approval \| passed /);
  expect(code).toBe(1);
}, 120_000);

test('there is no default server', async () => {
  expect(await live('--model', 'any')).toMatchObject({ code: 2, stderr: expect.stringContaining('--base-url') });
});

test.each([
  ['a changed argument', ask('refund', { cents: 700 }), { calls: [{ args: { cents: 70 } }] }, /read as {"cents":70}/],
  ['a dropped call', ask('refund', { cents: 700 }), {}, /call refund/],
  ['a shortened answer', text('Done. Or not.'), {}, /read as "Done."/],
  ['a call written as text', text('<tool_call>{}</tool_call>'), {}, /taken for an answer/],
  ['miscounted tokens', text('Done.'), { usage: { inputTokens: 5 } }, /counted as 5/],
])('%s is a protocol fault, even in a task that went well', (_, { body }, read, why) => {
  const events = [
    { type: 'model', calls: [], usage: { inputTokens: 50 }, ...read },
    { type: 'end', ending: { status: 'completed', output: 'Done.' } },
  ];
  const seen = { events, exchanges: [{ status: 200, body: JSON.stringify(body) }] };
  expect(judge({ mistake: () => false }, seen)).toEqual({ verdict: 'protocol fault', why: expect.stringMatching(why) });
});
