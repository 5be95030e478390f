#!/usr/bin/env node
import Module from 'node:module';
import path from 'node:path';
import { CommanderError } from 'commander';
import envPaths from 'env-paths';
import { EXIT, explain, UsageError } from './exit';
import { program } from './program';
import { flush, say } from './render/terminal';

/** Errors that are the user's to mend. They are listed by name, so that their modules need not be loaded. */
const WRONG_USAGE = ['DefinitionError', 'FileError', 'RecordingError', 'StoreSettingError'];

function fail(error: unknown): void {
  if (error instanceof CommanderError) {
    // Commander has printed its message. It also throws after --help and --version, with code 0.
    process.exitCode = error.exitCode === 0 ? EXIT.completed : EXIT.usage;
    return;
  }
  say(`holdfast: ${explain(error)}`, 'red');
  const wrongUsage = error instanceof UsageError || (error instanceof Error && WRONG_USAGE.includes(error.name));
  process.exitCode = wrongUsage ? EXIT.usage : EXIT.failed;
}

// A reader that has gone, as in `holdfast list | head`, must not end a worker in the middle of a write.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', ({ code }: NodeJS.ErrnoException) => {
    if (code !== 'EPIPE') process.exitCode = EXIT.failed;
  });
}

// Compiling a thousand modules is much of a command's start. From 22.8 on, Node can keep the result for the next command.
const { enableCompileCache } = Module as { enableCompileCache?: (folder: string) => unknown };
enableCompileCache?.(path.join(envPaths('holdfast', { suffix: '' }).cache, 'code'));

// The exit is explicit because an agents file may hold a connection pool or a timer open.
void program
  .parseAsync()
  .catch(fail)
  .then(flush)
  .then(() => process.exit());
