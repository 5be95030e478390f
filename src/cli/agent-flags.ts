/** The flags that `run` and `chat` share. */
import { type Command, Option } from 'commander';
import { DEFAULT_MODEL } from '../models/default-model';
import * as parse from './parsers';
import { inert } from './render/terminal';

export const AGENTS = ['--agents <file>', 'a TypeScript or JavaScript file of agents (default: ./agents.ts)'] as const;

export const withAgentFlags = (command: Command, agent: string): Command =>
  command
    .optionsGroup('Agent:')
    .option(...AGENTS)
    .option('--no-agents', 'use the built-in agent, which works on this folder, even if ./agents.ts exists')
    .option('--agent <name>', agent, parse.text)
    .addOption(
      new Option(
        '--model <name>',
        `the built-in agent's model (default: OPENAI_MODEL, else ${DEFAULT_MODEL} at OpenAI)`,
      )
        .argParser(parse.text)
        .conflicts('agent'),
    )
    .addOption(
      new Option('--api <api>', "the built-in agent's API (default: HOLDFAST_MODEL_API, else the one its model needs)")
        .choices(['chat', 'responses'])
        .conflicts('agent'),
    )
    .option('--sandbox', "sandbox the built-in agent's commands, even those that you approve (default in chat)")
    .option('--no-sandbox', "run the built-in agent's commands with all your rights, even with --yes")
    .option('--allow-network', 'let sandboxed commands use the network');

/** For the two slips that Commander's own message does not explain. */
export const withHints = (command: Command): Command =>
  command.configureOutput({
    outputError(message, write) {
      write(inert(message));
      if (message.includes('unknown option') && !message.includes('Did you mean'))
        write(
          `Text that starts with a dash goes last, after --: holdfast ${command.name()} [options] -- "-the text"\n`,
        );
      if (message.includes('too many arguments') && command.getOptionValue('file'))
        write('Each file needs a --file of its own.\n');
    },
  });
