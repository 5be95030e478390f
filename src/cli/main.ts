#!/usr/bin/env node
import { CommanderError } from 'commander';
import { cacheCompiledCode } from './code-cache';
import { EXIT, explain, UsageError } from './exit';
import { program } from './program';
import { flush, say } from './render/terminal';

/** By name, so that their modules need not be loaded. */
const WRONG_USAGE = ['DefinitionError', 'FileError', 'StoreSettingError'];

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

cacheCompiledCode();

// The exit is explicit because an agents file may hold a connection pool or a timer open.
void program
  .parseAsync()
  .catch(fail)
  .then(flush)
  .then(() => process.exit());
