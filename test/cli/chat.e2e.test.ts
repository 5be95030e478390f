// `holdfast chat` in a pseudo-terminal.
import fs from 'node:fs';
import { AgentClient } from '../../src/client';
import { useCli } from '../support/cli';
import { until } from '../support/harness';
import { ask, asks, startModelServer, text, toolResults } from '../support/model-server';
import { useTerminal } from '../support/terminal';

const folder = useCli();
const open = useTerminal();
let models, client;
beforeAll(async () => {
  models = await startModelServer();
  client = await AgentClient.connect({ address: process.env.TEST_TEMPORAL_ADDRESS });
});
afterAll(() => Promise.all([models.close(), client.close()]));

function place(script, files = {}, env = {}) {
  const model = models.add(script);
  const settings = { OPENAI_BASE_URL: models.url, TEMPORAL_ADDRESS: process.env.TEST_TEMPORAL_ADDRESS, ...env };
  const home = folder(files, settings);
  const terminal = (line, size) => open(home.dir, line, { env: settings, ...size });
  return {
    model,
    home,
    terminal,
    chat: (flags = '', size) => terminal(`holdfast chat --model ${model.name} ${flags}`, size),
  };
}

const shell = (command) => ['run_shell', { command }];
const said = ({ messages }) => messages.filter(({ role }) => role === 'user').map(({ content }) => content);
const times = (text, part) => text.split(part).length - 1;
const IDLE = /^Done · [^]*›$/m;
const CTRL_C = '\x03';
const CTRL_D = '\x04';

test('a chat is one sandboxed conversation, takes a paste as one message, and is continued with its model', async () => {
  const script = [
    ask(...shell('cat .env; echo x > made; sleep 600 &')),
    text('Tabs or spaces?'),
    text('Fine.'),
    text('Still here.'),
  ];
  const { model, home, chat, terminal } = place(script, { '.env': 'PASSWORD=quince\n' });
  const first = chat('--yes', { cols: 40, rows: 12 });
  await first.shows(/›$/);
  first.enter('Tidy up.');
  await first.shows(/Tabs or spaces\?[^]*Done · [^]*›$/);
  await first.shows(/In the background: cat/);
  first.type(CTRL_C);
  await first.shows(/Killed what still ran of.*\n\n›$/);
  expect(home.has('made')).toBe(true);
  expect(toolResults(model.requests[1])[0]).not.toContain('quince');

  first.type('Like this, 日本語 too, in a line that wraps: ');
  first.paste('if (a) {\r\n\tb();\r\n}');
  await first.shows(/wraps: \[paste 1: 3 lines\]$/);
  first.enter('');
  await first.shows(/Fine\.[^]*›$/);
  expect(first.marksPastes()).toBe(true);
  first.type(CTRL_D);
  const { code, text: screen } = await first.ended;
  expect(code).toBe(0);
  expect(first.marksPastes()).toBe(false);
  expect(screen).not.toMatch(/Thinking|Working|Starting|\[paste/);
  expect([times(screen, 'Tidy up.'), times(screen, 'Like this'), times(screen, 'Fine.')]).toEqual([1, 1, 1]);

  const second = terminal('holdfast chat --continue');
  await second.shows(/Like this[^]*Fine\./);
  second.enter('one\rtwo');
  await second.shows(/Still here\./);
  expect(said(model.requests[3])).toEqual([
    'Tidy up.',
    'Like this, 日本語 too, in a line that wraps: if (a) {\n\tb();\n}',
    'one\ntwo',
  ]);
  second.enter('/exit');
  expect((await second.ended).code).toBe(0);
});

test('an approval is answered once, edited, or allowed for the chat; a compound command is asked about', async () => {
  const write = (path) => ['write_file', { path, content: `quince of ${path}\n` }];
  const { model, home, chat } = place(
    [
      asks(write('a'), write('b')),
      asks(shell('echo one 1'), shell('echo one 2'), shell('echo one 3; touch compound')),
      asks(shell('echo x >> log'), shell('echo x >> log')),
      ask(...shell('touch theirs')),
      text('All set.'),
      ask(...write('c')),
      text('As you wish.'),
    ],
    { 'editor.sh': `[ -t 0 ] && printf '\\357\\273\\277touch mine\\r\\n' > "$1"` },
    { EDITOR: 'sh editor.sh' },
  );
  const session = chat('Go.');
  await session.shows(/Make this change to a\?/);
  session.enter('a');
  await session.shows(/\$ echo one 1\nRun this command\?\n.*\[p\]refix: echo one …/);
  session.enter('p');
  await session.shows(/touch compound\nRun this command\?/);
  expect(await session.text()).not.toContain('[p]refix');
  session.enter('n');
  await session.shows(/>> log\nRun this command\?/);
  session.enter('a');
  await session.shows(/touch theirs\nRun this command\?/);
  session.enter('e');
  await session.shows(IDLE);

  const screen = await session.text();
  expect([times(screen, 'quince of a'), times(screen, 'quince of b')]).toEqual([1, 1]);
  expect(screen).toMatch(/Changed 2 files.*\n +created +a\n +created +b\nTo undo that: holdfast undo run-/);
  expect(screen).toMatch(/\$ echo one 2\n +│ one 2\n +✓ Exit code 0/);
  expect(fs.readdirSync(home.dir).sort()).toEqual(['.holdfast', 'a', 'b', 'editor.sh', 'log', 'mine']);
  expect(home.read('log')).toBe('x\nx\n');

  session.enter('/ask');
  await session.shows(/asked about again/);
  session.enter('More.');
  await session.shows(/Make this change to c\?/);
  session.enter('yes, but call it d');
  await session.shows(/As you wish/);
  expect(said(model.requests.at(-1)).at(-1)).toBe('yes, but call it d');
  expect(home.has('c')).toBe(false);
});

test('typing steers, an early "y" approves nothing, and Ctrl-C kills a command and then stops the turn', async () => {
  const held = [];
  const later = (reply) => new Promise((resolve) => held.push(() => resolve(reply)));
  const replies = [
    () => later(ask(...shell('touch unwanted'))),
    () => later(ask(...shell('echo beg""un; sleep 600'))),
    () => () => {},
    () => text('Yes.'),
  ];
  const { model, home, chat } = place((_, index) => replies[index]());
  const session = chat('Go.');
  await until(() => held.length === 1);
  session.enter('Stop, do it the other way.');
  await until(async () => (await messagesTo(model)).length > 0);
  held[0]();
  await until(() => held.length === 2);
  expect(said(model.requests[1])).toEqual(['Go.', 'Stop, do it the other way.']);

  session.type('y');
  await session.shows(/› y$/);
  held[1]();
  await session.shows(/Run this command\?/);
  session.enter('');
  await session.shows(/typed before the question/);
  session.enter('y');
  await session.shows(/│ begun\nRunning [1-9]\d* s · Ctrl-C kills it/);
  session.type(CTRL_C);
  await session.shows(/│ begun\n +✗ Killed by the user[^]*Thinking/);
  await until(() => model.requests.length === 3);
  expect(toolResults(model.requests[2]).at(-1)).toMatch(/Killed by the user[^]*begun/);

  session.type(CTRL_C);
  await session.shows(/Cancelled/);
  session.enter('Are you there?');
  await session.shows(/Yes\./);
  expect(toolResults(model.requests[3]).at(-1)).toContain('begun');
  expect(home.has('unwanted')).toBe(false);
});

async function messagesTo(model) {
  const messages = [];
  for await (const { id } of client.list({ agent: `workspace+sandbox:${model.name}`, state: 'running' }))
    for await (const event of client.get(id).events({ follow: false }))
      if (event.type === 'message') messages.push(event);
  return messages;
}

test('a turn that was left goes on only when asked to, and is no longer approved by --yes', async () => {
  const { model, home, chat } = place([
    ask(...shell('echo once >> log')),
    () => {},
    ask(...shell('touch late')),
    text('Bye.'),
  ]);
  const first = chat('--yes Go.');
  await until(() => model.requests.length === 2);
  first.type(CTRL_D);
  expect((await first.ended).text).toMatch(/The turn is kept\.\n.*holdfast chat --continue$/);

  const second = chat('--continue');
  await second.shows(/interrupted: Go\.\s+Go on with it\?/);
  expect(model.requests).toHaveLength(2);
  second.enter('y');
  await second.shows(/\$ echo once >> log\n[^]*touch late\nRun this command\?/);
  second.type(CTRL_D);
  await second.ended;

  const third = chat('--continue');
  await third.shows(/Go on with it\?/);
  third.enter('n');
  await third.shows(/Cancelled/);
  expect([home.read('log'), home.has('late')]).toEqual(['once\n', false]);
});

test("an agent of a file asks its question in the chat, and its tool's log lands above the line being typed", async () => {
  const agents = `import { askUser, defineAgent, defineTool, openai } from 'holdfast';
    import { z } from 'zod';
    const pay = defineTool({ name: 'pay', description: '', input: z.object({ cents: z.int() }), needsApproval: true,
      run: ({ cents }) => (console.log('paying', cents), 'paid') });
    export default defineAgent({ name: 'clerk', instructions: '', model: openai('clerk'), tools: [askUser(), pay] });`;
  const model = models.add(
    [ask('ask_user', { question: 'Refund?\x1b[2J' }), ask('pay', { cents: 5 }), text('Paid.')],
    'clerk',
  );
  const session = place([], { 'agents.ts': agents }, { EDITOR: 'sed -i s/5/4/' }).terminal('holdfast chat Go.');
  await session.shows(/as agents\.ts defines them[^]*Refund\?\\u001b\[2J\nType your answer/);
  session.enter('y');
  await session.shows(/"cents": 5[^]*Run pay\?\n\[y\]es · \[n\]o · \[e\]dit · or say/);
  session.enter('e');
  await session.shows(/\npaying 4\n[^]*Paid\./);
  expect(toolResults(model.requests[1])).toEqual(['y']);
});

test('a file that is piped in goes with the first message alone, and the keyboard still works', async () => {
  const { model, terminal } = place([text('One.'), text('Two.')]);
  const session = terminal(`echo quince | holdfast chat --model ${model.name} --file -`);
  await session.shows(/With your first message: stdin[^]*›$/);
  session.enter('Review this.');
  await session.shows(/file "stdin"[^]*One\./);
  session.enter('And?');
  await session.shows(/Two\./);
  session.type(CTRL_D);
  expect((await session.ended).code).toBe(0);
  expect(said(model.requests[1]).map((content) => JSON.stringify(content).includes('quince'))).toEqual([true, false]);
});

test('a chat with no terminal, with nothing to continue or with a sandbox that it cannot give is refused', async () => {
  const { home, chat, terminal } = place([], { 'own.ts': OWN });
  expect(await home.run('chat')).toMatchObject({ code: 2, stderr: expect.stringContaining('needs a terminal') });
  expect(await chat('--continue').ended).toEqual({ code: 2, text: expect.stringContaining('has had no chat') });
  expect(await terminal('holdfast chat --agents own.ts --sandbox').ended).toEqual({
    code: 2,
    text: expect.stringContaining('pass `sandbox` to its workspaceTools'),
  });
  expect(await terminal('PATH=/nowhere holdfast chat').ended).toEqual({
    code: 2,
    text: expect.stringContaining('bubblewrap'),
  });
  expect(home.has('.holdfast/chat.json')).toBe(false);
});

const OWN = `import { defineAgent, openai } from 'holdfast';
export default defineAgent({ name: 'own', instructions: '', model: openai('m') });`;

test('`run` and `chat` go on with a labelled thread whose ticket varies', async () => {
  const { model, home, chat } = place([text('First.'), text('Second.'), text('Third.')]);
  const labelled = `--thread tickets-${process.pid} --label tenant=acme`;
  const run = (task, flags) => home.run('run', task, '--model', model.name, ...`${labelled} ${flags}`.split(' '));
  expect(await run('One.', '--label ticket=1')).toMatchObject({ code: 0 });
  expect(await run('No.', '--label ticket=2')).toMatchObject({ stderr: expect.stringContaining('other labels') });
  expect(await run('Two.', '--label ticket=2 --varying-label ticket')).toMatchObject({ code: 0 });
  const talk = chat(`Three. ${labelled} --varying-label ticket`);
  await talk.shows(/Third\.[^]*Done · [^]*›$/);
  talk.type(CTRL_D);
  await talk.shows(/To come back/);
  expect(said(model.requests.at(-1))).toEqual(['One.', 'Two.', 'Three.']);
});
