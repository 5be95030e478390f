import { isUtf8 } from 'node:buffer';
import fs from 'node:fs';
import path from 'node:path';
import { parse, populate } from 'dotenv';
import { UsageError } from '../exit';
import { say } from '../render/terminal';
import { redirectedKeys } from './redirected-keys';

/** Adds the current folder's `.env` to the environment, whose own values win. */
export function loadEnv(): void {
  // `.env` may be a folder: Python's virtual environments often have this name.
  if (!fs.statSync('.env', { throwIfNoEntry: false })?.isFile()) return;
  const variables = parse(readText('.env'));
  for (const message of redirectedKeys(process.env, variables)) say(message, 'yellow');
  populate(process.env, variables);
}

const warnedOf = new Set<string>();

/** Reads UTF-8, and says once if the file is something else. */
export function readText(file: string): string {
  const bytes = fs.readFileSync(file);
  const name = path.relative('.', file);
  const text = new TextDecoder().decode(bytes);
  // Source code may hold a NUL, but only UTF-16 has one between its letters.
  if (/\0[^\0]\0[^\0]\0/.test(text))
    throw new UsageError(`${name} is not UTF-8 text. If it is UTF-16, save it as UTF-8.`);
  if (!isUtf8(bytes) && !warnedOf.has(name)) {
    warnedOf.add(name);
    const line = text.slice(0, text.indexOf('\uFFFD')).split('\n').length;
    say(
      `${name} is not UTF-8, so some characters are read as \uFFFD, first on line ${line}. Save it as UTF-8.`,
      'yellow',
    );
  }
  return text;
}

export const setting = (name: string): string | undefined => process.env[name]?.trim() || undefined;
