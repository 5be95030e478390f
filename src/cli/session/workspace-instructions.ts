/** What the built-in agent is told: how to work, where and when it is, and the folder's own rules. */
import { createReadStream } from 'node:fs';
import os from 'node:os';
import { buffer } from 'node:stream/consumers';
import { decoderFor, encodingOf } from '../../files/encoding';
import { FILE_LIMITS } from '../../protocol';
import { locateFile } from '../../tools/workspace/paths';
import { Sandbox } from '../../tools/workspace/sandbox/sandbox';
import { explain } from '../exit';
import { say } from '../render/terminal';

const RULES_FILE = 'AGENTS.md';
const MAX_RULES_BYTES = 32_000;

const HOW_TO_WORK = `You work in a folder on the user's computer, through your tools. Paths are relative to that folder.
Look before you act: list, search and read. Make the smallest change that does the task, and check it when you can.
End with a short answer that names the files which matter. Say so if you could not finish.
Your words are shown in a terminal, as plain text.`;

/** Made for each request, so a long chat has today's date and the rules as they are now. */
export async function workspaceInstructions(): Promise<string> {
  const system = `${process.platform === 'darwin' ? 'macOS' : os.type()} on ${os.machine()}`;
  // The day alone, since any change to the instructions loses the provider's cache.
  const today = new Date(Date.now() - new Date().getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
  const rules = await readRules().catch((error: unknown) => warnOnce(`${RULES_FILE} is left out: ${explain(error)}`));
  return [
    HOW_TO_WORK,
    `Folder: ${process.cwd()}\nSystem: ${system}\nDate: ${today}`,
    ...(rules
      ? [`Follow the folder's ${RULES_FILE}, and any in a subfolder that you work in. It says:\n\n${rules}`]
      : []),
  ].join('\n\n');
}

async function readRules(): Promise<string | undefined> {
  // The file tools' check: a link must not send a secret, or a file from elsewhere, to the model.
  const place = await locateFile('.', RULES_FILE);
  const { file, stats } = place;
  if (!stats) return undefined;
  await new Sandbox({}).checkRead(place);
  const bytes = await buffer(createReadStream(file, { end: FILE_LIMITS.bytes }));
  const encoding = encodingOf(bytes);
  if (!encoding) throw new Error('it is not text. Save it as UTF-8.');
  const isCut = stats.size > MAX_RULES_BYTES;
  const text = decoderFor(encoding).write(bytes.subarray(0, MAX_RULES_BYTES)).replaceAll('\r\n', '\n').trim();
  if (!isCut) return text;
  warnOnce(`${RULES_FILE} is long, so the instructions hold only its first ${MAX_RULES_BYTES} bytes.`);
  return `${text}\n[Cut here. Read the rest with read_file.]`;
}

const warned = new Set<string>();

function warnOnce(message: string): undefined {
  if (!warned.has(message)) say(message, 'yellow');
  warned.add(message);
}
