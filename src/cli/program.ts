/** Every command and flag. A command's code is loaded only when it runs, since Temporal's SDK is slow to load. */
import { Command, InvalidArgumentError, Option } from 'commander';
import { loadEnv } from './env';

function port(text: string): number {
  if (/^\d+$/.test(text) && Number(text) > 0 && Number(text) < 65_536) return Number(text);
  throw new InvalidArgumentError('Expected a port from 1 to 65535.');
}

export const program = new Command('holdfast')
  .description('Tool-calling LLM agents as Temporal workflows.')
  .exitOverride()
  .hook('preAction', loadEnv);

program
  .command('server')
  .description("keep this folder's Temporal server and its UI up")
  .option('--port <n>', 'default: 7233, or a free one', port)
  .option('--ui-port <n>', 'default: 8233, or a free one', port)
  .option('--json', 'print the addresses as JSON')
  .action(async (flags: object) => (await import('./commands/server.js')).server(flags));

program
  .command('worker')
  .description('serve the agents of a file until Ctrl-C or SIGTERM, which let writes in flight finish')
  .option('--agents <file>', 'default: ./agents.ts')
  .option('--task-queue <name>', 'default: HOLDFAST_TASK_QUEUE, else holdfast')
  .option('--metrics-address <host:port>', 'serve Prometheus metrics there')
  .option('--tracing', 'send spans to the OpenTelemetry provider that the agents file registers')
  .option('--log-arguments', "put tools' arguments into the log")
  .addOption(new Option('--log-level <level>', 'default: INFO').choices(['INFO', 'WARN', 'ERROR']))
  .action(async (flags: object) => (await import('./commands/worker.js')).worker(flags));
