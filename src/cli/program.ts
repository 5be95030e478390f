/** Every command and flag. A command's code is loaded only when it runs, since Temporal's SDK is slow to load. */
import { createRequire } from 'node:module';
import { Command, Option } from 'commander';
import type { Json, Labels } from '../protocol';
import { loadEnv } from './session/env';
import { AGENTS, withAgentFlags, withHints } from './agent-flags';
import { withAuditFlags, withFilterFlags, withPageFlags } from './filter-flags';
import { withLimitFlags } from './limit-flags';
import * as parse from './parsers';
import { inert } from './render/terminal';

const { version } = createRequire(__filename)('../../package.json') as { version: string };

export const program = new Command('holdfast')
  .description('Tool-calling LLM agents as Temporal workflows. Start with `holdfast demo`.')
  .version(version)
  .exitOverride()
  .configureOutput({ outputError: (message, write) => write(inert(message)) })
  .hook('preAction', loadEnv)
  .hook('preAction', async (_, command) => (await import('./session/prepare.js')).prepare(command))
  .addHelpText(
    'after',
    `
Settings, from the environment or from .env:
  OPENAI_API_KEY, OPENAI_BASE_URL, OPENAI_MODEL   the model; a local server needs no key
  TEMPORAL_ADDRESS                                without it, each folder has a server of its own

Results go to standard output, progress to standard error.
Exit codes: 0 completed, 1 failed, 2 wrong usage, 3 stopped at a limit, 130 interrupted.`,
  );

const command = (usage: string, description: string) =>
  program.command(usage).description(description).option('--json', 'print the result as JSON');
const TASK_QUEUE = ['--task-queue <name>', 'default: HOLDFAST_TASK_QUEUE, else holdfast', parse.text] as const;
const SINCE = ['--since <when>', 'only runs started since then, such as 24h or 2025-01-31', parse.since] as const;

program.commandsGroup('Run:');

const FILE = [
  '--file <path>',
  'attach an image, PDF or text file, or - for standard input; may be repeated',
  (path: string, earlier: string[] = []) => [...earlier, path],
] as const;
const LABEL = ['--label <name=value>', 'a label to find the run by; may be repeated', parse.label] as const;
const VARYING_LABEL = [
  '--varying-label <name>',
  "a label that may differ between the thread's runs; may be repeated",
  parse.names,
] as const;
const CONTEXT = ['--context <json>', 'an object for instructions, tools and middleware', parse.jsonObject] as const;

const chatCommand = withHints(program.command('chat [message]').description('talk with an agent in this folder'));

withAgentFlags(chatCommand, "one of the file's agents")
  .optionsGroup('Chat:')
  .option('-c, --continue', "pick this folder's last chat up")
  .addOption(new Option('--thread <id>', 'pick an earlier chat up').argParser(parse.text).conflicts('continue'))
  .option(...LABEL)
  .option(...VARYING_LABEL)
  .option(...FILE)
  .option('-y, --yes', 'approve the calls that only their tool asks about')
  .option(...CONTEXT);

withLimitFlags(chatCommand, "Limits of each turn, in place of the agent's:").action(
  async (message: string | undefined, flags: object) => (await import('./commands/chat.js')).chat(message, flags),
);

const runCommand = withHints(command('run <task>', 'run an agent, starting a server and a worker as needed'));

withAgentFlags(runCommand, "one of the file's agents, or one that a worker elsewhere serves")
  .showHelpAfterError('Usage: holdfast run "the task, in quotes" [options]')
  .option('--no-worker', 'leave the run to workers elsewhere')
  .option(...TASK_QUEUE)
  .optionsGroup('Run:')
  .option('--id <id>', "the run's id (default: a new one)", parse.text)
  .option('--thread <id>', 'continue this conversation', parse.text)
  .option(...LABEL)
  .option(...VARYING_LABEL)
  .option(...FILE)
  .option('--detach', 'print the id and leave; the run needs a worker, or `resume`')
  .option('-y, --yes', 'approve the calls that only their tool asks about; commands run in a sandbox')
  .option('--allow-tools <names>', 'offer only these tools, separated by commas', parse.names)
  .option(...CONTEXT);

withLimitFlags(runCommand, "Limits, each in place of the agent's:")
  .addOption(new Option('--on-limit <action>', 'what a limit does').choices(['answer', 'stop', 'fail']))
  .action(async (task: string, flags: object) => (await import('./commands/run.js')).run(task, flags));

command('resume <run>', 'pick an interrupted run up')
  .option(...AGENTS)
  .option('--no-worker', 'only follow it; its workers are elsewhere')
  .option('-y, --yes', 'approve the calls that only their tool asks about, while this command runs')
  .action(async (id: string, flags: object) => (await import('./commands/resume.js')).resume(id, flags));

const retryCommand = command('retry [run]', 'continue a failed, stopped or cancelled run from its last step')
  .option(...AGENTS)
  .option('--no-worker', 'leave it to workers elsewhere')
  .optionsGroup('Many runs:')
  .option('--failed', 'all that have failed; it lists them and asks first')
  .option('--since <when>', 'since when they failed, such as 1h or 2025-01-31', parse.since)
  .option('-y, --yes', 'do not ask; calls still wait for their approvals');

withLimitFlags(retryCommand, "Limits, each in place of the run's; what it has spent counts:").action(
  async (id: string | undefined, flags: object) => (await import('./commands/retry.js')).retry(id, flags),
);

command('cancel <run>', 'end a run, once a write in flight has finished')
  .option('--undo', 'also undo its finished side effects, newest first')
  .option(...AGENTS)
  .action(async (id: string, flags: object) => (await import('./commands/cancel.js')).cancel(id, flags));

command('undo <run>', "reverse an ended run's side effects with each tool's undo, and restore its files")
  .option('-y, --yes', 'do not ask')
  .option('--even-if-relied-on', 'also reverse an action that another run was told is done')
  .option('--by <name>', 'who asks (default: your user name)')
  .option(...AGENTS)
  .action(async (id: string, flags: object) => (await import('./commands/undo.js')).undo(id, flags));

command('delete-thread <thread>', 'forget a conversation that has no open run')
  .option('--runs', 'also delete the histories of its runs, and their blobs')
  .action(async (thread: string, flags: object) =>
    (await import('./commands/delete-thread.js')).deleteThread(thread, flags),
  );

command('forget', 'remove everything of some labels, such as one customer; it lists it and asks first')
  .requiredOption('--label <name=value>', 'of runs with this label; if repeated, with all of them', parse.label)
  .option('-y, --yes', 'do not ask')
  .action(async (flags: { label: Labels }) => (await import('./commands/forget.js')).forget(flags));

command('prune', 'delete the files and other blobs that no history refers to')
  .option('--older-than <duration>', 'spare what is newer (default: 1d)', parse.text)
  .option('--dry-run', 'only count them')
  .option('--claim <whose>', "make blobs this server's: `unmarked`, or the id of a server that is gone", parse.text)
  .action(async (flags: object) => (await import('./commands/prune.js')).prune(flags));

program.commandsGroup('Answer:');

const ONCE = ['--id <id>', 'two with the same id count once', parse.text] as const;

withHints(command('send <run> <text>', 'say something to a run, or answer its question'))
  .option(...FILE)
  .option(...ONCE)
  .action(async (id: string, text: string, flags: object) =>
    (await import('./commands/send.js')).send(id, text, flags),
  );

command('emit <run> <event>', 'deliver an event that a run waits for, or will')
  .argument('[payload]', 'JSON', parse.json)
  .option(...ONCE)
  .action(async (id: string, event: string, payload: Json | undefined, flags: object) =>
    (await import('./commands/send.js')).emit(id, event, payload, flags),
  );

const decision = (name: 'approve' | 'reject', description: string) =>
  command(`${name} <run> <approval>`, description)
    .option('--by <name>', 'who decides (default: your user name)')
    .option('--reason <text>', 'why')
    .action(async (run: string, approval: string, flags: object) =>
      (await import('./commands/approvals.js'))[name](run, approval, flags),
    );

withPageFlags(withFilterFlags(command('approvals [run]', 'list the calls that wait for a person'))).action(
  async (id: string | undefined, flags: object) => (await import('./commands/approvals.js')).approvals(id, flags),
);

decision('approve', 'let a waiting call run')
  .option('--args <json>', 'run it with these arguments, in place of all of its own', parse.jsonObject)
  .addOption(
    new Option(
      '--happened <result>',
      'do not run it: the earlier call with an unknown outcome happened, with this result',
    )
      .argParser(parse.text)
      .conflicts('args'),
  )
  .addOption(
    new Option(
      '--not-happened',
      'the earlier call with an unknown outcome did not happen, and no longer can',
    ).conflicts(['args', 'happened']),
  );

decision('reject', 'refuse a waiting call; the model is told the reason');

withPageFlags(withFilterFlags(command('outcomes', 'list the calls whose outcome is unknown'))).action(
  async (flags: object) => (await import('./commands/outcomes.js')).outcomes(flags),
);

command('settle <outcome>', 'say whether such a call happened, and release what it holds back')
  .option('--happened <result>', 'it happened, with this result; of an undo: the action still stands', parse.text)
  .addOption(
    new Option('--not-happened', 'it did not, and no longer can; of an undo: it is undone').conflicts('happened'),
  )
  .option('--by <name>', 'who says so (default: your user name)')
  .option('--reason <text>', 'why')
  .option(...AGENTS)
  .action(async (id: string, flags: object) => (await import('./commands/outcomes.js')).settle(id, flags));

command('reconcile <outcome>', "ask the tool's reconcile again")
  .option(...AGENTS)
  .action(async (id: string, flags: object) => (await import('./commands/outcomes.js')).reconcile(id, flags));

program.commandsGroup('Pause:');

const scoped = (name: string, description: string) =>
  command(name, description)
    .option('--tool <name>', 'only calls of this tool', parse.text)
    .option('--agent <name>', 'only calls of this agent and its sub-agents', parse.text)
    .option('--label <name=value>', 'only runs with this label; may be repeated', parse.label)
    .option('--reason <text>', 'why')
    .option('--by <name>', 'who does it (default: your user name)');

scoped('pause', 'hold side effects on all workers; with no filter, all of them').action(async (flags: object) =>
  (await import('./commands/pauses.js')).pause(flags),
);

scoped('unpause', 'lift the pause that has exactly these filters')
  .option('--reject', 'reject the held calls; the model is told the reason')
  .option('-y, --yes', 'do not ask; without --reject, the held calls run')
  .action(async (flags: object) => (await import('./commands/pauses.js')).unpause(flags));

command('pauses', 'list what is paused').action(async (flags: object) =>
  (await import('./commands/pauses.js')).pauses(flags),
);

program.commandsGroup('Inspect:');

withPageFlags(withFilterFlags(command('list', 'list runs, newest first')), 50)
  .option(...SINCE)
  .action(async (flags: { limit: number }) => (await import('./commands/list.js')).list(flags));

command('show <run>', "tell a run's whole story from its history")
  .option('--request <step>', "print that step's instructions, tools and messages instead", parse.whole)
  .action(async (id: string, flags: { request?: number; json?: boolean }) =>
    flags.request === undefined
      ? (await import('./commands/show.js')).show(id, flags)
      : (await import('./commands/show-request.js')).showRequest(id, flags.request, flags),
  );

withFilterFlags(command('report', 'sum up endings, tool failures, limits and cost'))
  .option(...SINCE)
  .action(async (flags: object) => (await import('./commands/report.js')).report(flags));

withAuditFlags(command('effects', 'list the side effects of all runs, newest first'))
  .addOption(new Option('--undo', 'reverse them, after showing counts and sums').conflicts('csv'))
  .option('-y, --yes', 'with --undo: do not ask')
  .option('--even-if-relied-on', 'with --undo: also reverse an action that another run was told is done')
  .option('--by <name>', 'with --undo: who asks (default: your user name)')
  .action(async (flags: object) => (await import('./commands/effects.js')).effects(flags));

withAuditFlags(command('decisions', 'list what became of approvals, newest first')).action(async (flags: object) =>
  (await import('./commands/decisions.js')).decisions(flags),
);

withFilterFlags(command('export [runs...]', 'write runs to files, to rehearse them after their history is gone'))
  .option(...SINCE)
  .option('--limit <n>', 'only the newest, at most this many', parse.whole)
  .requiredOption('--out <folder>', 'where the files go, one for each run', parse.text)
  .option('--redact <file>', 'a file whose default export changes each recording before it is written', parse.text)
  .action(async (ids: string[], flags: { out: string }) =>
    (await import('./commands/export.js')).exportRuns(ids, flags),
  );

withFilterFlags(
  command('rehearse [runs...]', "show what today's agents would have done in past runs; no side effect runs"),
)
  .option(...SINCE)
  .option('--limit <n>', 'only the newest, at most this many', parse.whole)
  .option('--cases <folder>', 'files from `holdfast export`, in place of a server', parse.text)
  .option(...AGENTS)
  .option('--recorded-replies', 'ask no model, and test only rules such as needsApproval')
  .option('--live-reads', 'run a read that the recording cannot answer')
  .option('--times <n>', 'play each case this often, to tell a change from noise', parse.whole)
  .option('--max-cost <usd>', 'the most to spend on models (default: 5)', parse.amount)
  .option('--concurrency <n>', 'cases at once (default: 4)', parse.whole)
  .option('--steps', 'show each case, old beside new')
  .action(async (ids: string[], flags: object) => (await import('./commands/rehearse.js')).rehearseRuns(ids, flags));

command('key <tool> <key>', "show what a tool's key remembers, or free it")
  .option('--label <name=value>', 'only the actions of runs with this label; may be repeated', parse.label)
  .option('--thread <id>', 'for a key whose scope is the thread', parse.text)
  .option('--free', 'let the next call with this key run as a new action')
  .option('--by <name>', 'who frees it (default: your user name)')
  .option('--reason <text>', 'why')
  .action(async (tool: string, key: string, flags: object) =>
    (await import('./commands/key.js')).key(tool, key, flags),
  );

command('quota <tool> <by>', "show what is used and left of a tool's quota").action(
  async (tool: string, by: string, flags: object) => (await import('./commands/allowances.js')).quota(tool, by, flags),
);

command('budget <by>', 'show what is used and left of the budgets of today and this month').action(
  async (by: string, flags: object) => (await import('./commands/allowances.js')).budget(by, flags),
);

command('replay', "check that this release can carry on all of Holdfast's open workflows").action(
  async (flags: object) => (await import('./commands/replay.js')).replay(flags),
);

program.commandsGroup('Serve:');

const HTTP_PORT = ['--port <n>', 'default: 3000, or a free one', parse.port] as const;

command('serve', 'serve the console, the HTTP API and chat, starting a server and a worker as needed')
  .option(...AGENTS)
  .option('--no-worker', 'leave the runs to workers elsewhere')
  .option(...TASK_QUEUE)
  .option(...HTTP_PORT)
  .option('--host <address>', 'default: 127.0.0.1; any but loopback needs --auth', parse.text)
  .option('--auth <file>', 'a file that exports authenticate and authorize, in place of the sign-in link', parse.text)
  .option('--origin <url>', "the address that browsers use, if it is a proxy's; may be repeated", parse.origin)
  .option(...CONTEXT)
  .action(async (flags: object) => (await import('./commands/serve.js')).serve(flags));

command('server', "keep this folder's Temporal server and its UI up")
  .option('--port <n>', 'default: 7233, or a free one', parse.port)
  .option('--ui-port <n>', 'default: 8233, or a free one', parse.port)
  .action(async (flags: object) => (await import('./commands/server.js')).server(flags));

program
  .command('worker')
  .description('serve agents until Ctrl-C or SIGTERM, which let writes finish')
  .option(...AGENTS)
  .option(...TASK_QUEUE)
  .option('--concurrency <n>', 'model calls, tool calls and bookkeeping at once (default: 600)', parse.whole)
  .option('--tool-concurrency <n>', 'tool calls at once (default: half of those, and at most 100)', parse.whole)
  .option('--heartbeat-interval <duration>', 'from 100ms to 5s (default: 2s)')
  .option('--deployment <name>', 'the Temporal Worker Deployment that it belongs to', parse.text)
  .option('--build-id <id>', 'its version within that deployment', parse.text)
  .option('--metrics-address <host:port>', 'serve Prometheus metrics there')
  .option('--tracing', 'send spans to the OpenTelemetry provider that the agents file registers')
  .option('--log-arguments', "put tools' arguments into the log")
  .addOption(new Option('--log-level <level>', 'default: INFO').choices(['INFO', 'WARN', 'ERROR']))
  .action(async (flags: object) => (await import('./commands/worker.js')).worker(flags));

program.commandsGroup('Start out:');

command('demo', 'watch a run survive a killed worker; needs no key')
  .option('--serve', 'open the console on a shop with things waiting in it instead')
  .addOption(new Option('--rehearse', "rehearse a changed rule on the shop's runs instead").conflicts('serve'))
  .addOption(new Option(HTTP_PORT[0], HTTP_PORT[1]).argParser(parse.port).implies({ serve: true }))
  .action(async (flags: object) => (await import('./commands/demo.js')).demo(flags));

program
  .command('init')
  .description('write a starter agents.ts')
  .action(async () => (await import('./commands/init.js')).init());

program.helpCommand(false);
