// What a chat lets pass without asking, and how it lays out output.
import { Allowed, ruleFor } from '../../src/cli/chat/allowed';
import { CommandOutput } from '../../src/cli/chat/command-output';
import { suggestedPrefix } from '../../src/cli/chat/lasting-rules';
import { Prose } from '../../src/cli/chat/prose';
import { plainWords } from '../../src/cli/chat/shell-words';
import { allowedBy } from '../../src/cli/chat/question';
import { personApproved } from '../../src/tools/workspace/unread';
import { card } from '../../src/cli/render/approval-card';

const approval = (tool, args, rest = {}) => ({
  ...{ id: 'a', runId: 'r', agent: 'coder', callId: '1.1', tool, args, expiresAt: '2030-01-01' },
  ...{ why: 'policy', explanation: `This call of ${tool} needs approval.`, decisions: ['approve', 'edit', 'reject'] },
  ...rest,
});
const shell = (command, rest) => approval('run_shell', { command }, rest);

async function passes(rule, call) {
  const allowed = new Allowed();
  allowed.add(rule);
  return (await allowed.ruleThatCovers(call)) !== undefined;
}

const NPM_TEST = { type: 'prefix', words: ['npm', 'test'] };

test.each([
  'npm test',
  ' npm  test -- -t "a; b" \'$(c)\'\n',
  'npm test src/*.ts',
  'npm test \\\n  --watch=false',
  'npm test a\\;b',
])('the prefix `npm test` allows %j', async (command) => expect(await passes(NPM_TEST, shell(command))).toBe(true));

test.each([
  ...['; ', ' && ', ' || ', ' | ', ' |& ', ' & ', '\n', ' # a\n', '\r\n'].map((joint) => `npm test${joint}touch x`),
  ...['&', '> x', '2>> x', '< x', '<<E\nx\nE', '<<< x', '<(touch x)', '>(touch x)'].map((end) => `npm test ${end}`),
  ...['$(touch x)', '`touch x`', '"$(touch x)"', '"`touch x`"', '$X', '${X:=y}', '$((1))', '$[1]', '[$(touch x)]'].map(
    (word) => `npm test ${word}`,
  ),
  ...['{a,$(touch x)}', '@(a|$(touch x))', 'a=$(touch x)', '~$(touch x)', "$'\\n'", '"open', ')', ';; touch x'].map(
    (word) => `npm test ${word}`,
  ),
  ...['$\\\n{X:=y}', '"$\\\n{X}"', '$\\\nX', '$\\\n[1]', "$\\\n'a'"].map((word) => `npm test ${word}`),
  ...['X=1 npm test', '> x npm test', '(npm test)', '{ npm test; }', '! npm test', 'npm test() { touch x; }'],
  ...['npm', 'npm testing', 'npm test*', './npm test', 'npm install test', ''],
])('the prefix `npm test` does not allow %j', async (command) => {
  expect(await passes(NPM_TEST, shell(command))).toBe(false);
});

test.each([
  'bash -c "a; b"',
  '/bin/sh x.sh',
  'env X=1 npm test',
  'timeout 5 npm test',
  'eval a',
  '"sudo" ls',
  'xargs rm',
])('%j runs its arguments, so no prefix can allow it', async (command) =>
  expect(await plainWords(command)).toBeUndefined(),
);

test.each([
  ['git diff --stat src', 'git diff'],
  ['python -m pytest tests/a.py', 'python -m pytest'],
  ['npm run build -- --watch', 'npm run build'],
  ['ls -la', 'ls -la'],
  ['gh pr view 12', 'gh pr view'],
  ['docker compose ps -a', 'docker compose ps'],
  ['node scripts/check.js --all', 'node scripts/check.js'],
])('the prefix offered for %j is %j', async (command, prefix) => {
  expect(suggestedPrefix(await plainWords(command)).join(' ')).toBe(prefix);
});

test.each([
  ...['git', 'git -C', 'git -C src', 'git -C src status', 'git -c a=b log', 'git --no-pager', 'make', 'make A=1 test'],
  ...['npm run', 'npm run -s build', 'npm --prefix api test', 'kubectl -n shop get pods', 'docker compose -f a.yml ps'],
  ...['aws s3 --region x ls', 'python -m', 'python -c 1', 'python -m pip -q list', 'uv run python -c 1'],
])('no prefix is offered for %j, since it would end before the subcommand', async (command) => {
  expect(suggestedPrefix(await plainWords(command))).toBeUndefined();
});

test.each([
  ...['rm a', 'rm -rf build', '/bin/rm a', '\\rm a', '"rm" a', 'sudo rm a', 'make&&rm a', 'ls | xargs rm', 'mv a b'],
  ...['find . -delete', 'dd of=a', 'mkfs.ext4 a', 'git reset --hard', 'git -C src clean -fd', 'kubectl delete pod a'],
])('no lasting rule is offered for %j, and no prefix allows it', async (command) => {
  expect(ruleFor(shell(command))).toBeUndefined();
  expect(await passes({ type: 'prefix', words: [command.split(' ')[0]] }, shell(command))).toBe(false);
});

test.each([
  [{ type: 'everything' }, false],
  [NPM_TEST, false],
  [ruleFor(shell('npm test')), true],
])("whether the approval of the rule %j counts as a person's is %s", (rule, counts) => {
  expect(personApproved({ approvedBy: [allowedBy(rule, shell('npm test')).by] })).toBe(counts);
});

test('"always" allows that very command, even a compound one, and no other', async () => {
  const rule = ruleFor(shell('a && b'));
  expect(await passes(rule, shell('a && b'))).toBe(true);
  expect(await passes(rule, shell('a && b && c'))).toBe(false);
  expect(await passes(rule, approval('run_python', { code: 'a && b' }))).toBe(false);
});

test('"always" at an edit allows both file tools and no command, and is not offered for other tools', async () => {
  const rule = ruleFor(approval('write_file', { path: 'a', content: '' }));
  expect(await passes(rule, approval('edit_file', { path: 'b', old_text: 'x', new_text: 'y' }))).toBe(true);
  expect(await passes(rule, shell('rm a'))).toBe(false);
  expect(ruleFor(approval('refund', { cents: 5 }))).toBeUndefined();
  expect(ruleFor(approval('run_shell', { command: 'ls', host: 'production' }))).toBeUndefined();
});

test.each([
  { why: 'unknown_outcome' },
  { why: 'reset' },
  { why: 'quota' },
  { why: 'untrusted' },
  { approvers: 2 },
  { decisions: ['edit', 'reject'] },
  { explanation: 'This call of run_shell may be a repeat: its key function failed.' },
])('no rule, not even --yes, passes an approval with %j', async (rest) => {
  expect(await passes({ type: 'everything' }, shell('npm test', rest))).toBe(false);
  expect(ruleFor(shell('npm test', rest))).toBeUndefined();
});

test('a card shows the text of an edit once, unless its diff was cut', () => {
  const diff = '--- /dev/null\n+++ b/a\n@@ -0,0 +1,1 @@\n+quince\n';
  const mentions = (preview) =>
    card(approval('write_file', { path: 'a', content: 'quince\n' }, { preview })).filter(({ text }) =>
      /quince/.test(text),
    );
  expect(mentions(diff)).toMatchObject([{ text: '  │ +quince' }]);
  expect(mentions(`${diff}\n[The diff goes on.]`)).toHaveLength(2);
});

test('of a long output the first and last lines are shown, and of a progress bar its last state', () => {
  const output = new CommandOutput();
  for (let n = 1; n <= 1_000; n++) output.add(`\x1b[32m${n}\x1b[0m\r\n`);
  for (let n = 0; n <= 5_000; n++) output.add(`\r${n / 50}%`);
  const rows = [...output.take(), ...output.rest()].map(({ text }) => text.trim());
  expect(rows).toHaveLength(52);
  expect(rows.slice(39, 42)).toEqual(['│ 40', '┆ 950 more lines', '│ 991']);
  expect(rows.slice(-2)).toEqual(['│ 1000', '│ 100%']);
});

test("what the tool adds to a command's output is shown, and the output is not shown again", () => {
  const output = new CommandOutput();
  output.add('[1, 2]\n');
  expect(output.noticesIn('Exit code 1.\n[1, 2]\n[No network.]')).toMatchObject([{ text: '  No network.' }]);
});

test.each([1, 3, 1_000])('words that come %i characters at a time break at spaces, and code stays whole', (size) => {
  const code = '```sh\nrm -r one two three four five six\n```\n    indented code is not broken either\n';
  const reply = `The loop starts at one, so it skips a value.\n${code}Run \`npm test -- one two three\` now`;
  let written = '';
  const spy = jest.spyOn(process.stderr, 'write').mockImplementation((text) => Boolean((written += text)));
  const prose = new Prose((row) => row.length < 20);
  for (let at = 0; at < reply.length; at += size) prose.write(reply.slice(at, at + size));
  prose.end();
  spy.mockRestore();
  expect(written).toBe(`The loop starts at\none, so it skips a\nvalue.\n${code}Run \`npm test -- one two three\`\nnow`);
});
