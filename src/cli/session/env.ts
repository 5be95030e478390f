import fs from 'node:fs';
import { parse, populate } from 'dotenv';
import { UsageError } from '../exit';

/** Adds the current folder's `.env` to the environment, whose own values win. */
export function loadEnv(): void {
  // `.env` may be a folder: Python's virtual environments often have this name.
  if (!fs.statSync('.env', { throwIfNoEntry: false })?.isFile()) return;
  populate(process.env, parse(readText('.env')));
}

export function readText(file: string): string {
  const text = new TextDecoder().decode(fs.readFileSync(file));
  if (text.includes('\0')) throw new UsageError(`${file} is not UTF-8 text. If it is UTF-16, save it as UTF-8.`);
  return text;
}

export const setting = (name: string): string | undefined => process.env[name]?.trim() || undefined;
