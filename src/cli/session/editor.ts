/** Lets a person change a call in their own editor. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs/promises';
import { tmpdir } from 'node:os';
import path from 'node:path';
import type { Approval, Json, JsonObject } from '../../protocol';
import * as parse from '../parsers';
import { pathOf, textOf } from '../render/workspace-calls';
import { setting } from './env';

const EXTENSIONS: Record<string, string> = { command: '.sh', code: '.py' };

export const chosenEditor = (): string | undefined => setting('VISUAL') ?? setting('EDITOR');

/** Throws if the editor fails, as after `:cq`. */
export async function editText(text: string, extension: string): Promise<string> {
  const editor = chosenEditor() ?? 'vi';
  const folder = await fs.mkdtemp(path.join(tmpdir(), 'holdfast-edit-'));
  const file = path.join(folder, `edit${extension}`);
  const terminal = await fs.open('/dev/tty', 'r+');
  try {
    await fs.writeFile(file, text);
    // As for git, the setting is shell code, such as `code --wait`.
    const child = spawn('sh', ['-c', `${editor} "$1"`, 'sh', file], { stdio: [terminal.fd, terminal.fd, terminal.fd] });
    const [code, signal] = (await once(child, 'exit')) as [number | null, string | null];
    if (code !== 0) throw new Error(`${editor} ended with ${signal ?? `exit code ${code}`}. EDITOR names your editor.`);
    return inStyleOf(text, new TextDecoder('utf-8', { fatal: true }).decode(await fs.readFile(file)));
  } finally {
    await terminal.close();
    await fs.rm(folder, { recursive: true, force: true });
  }
}

/** Takes back what editors change by themselves: the byte order mark, line ends and a last newline. */
function inStyleOf(original: string, saved: string): string {
  const text = original.includes('\r') ? saved : saved.replaceAll('\r\n', '\n');
  return (
    (original.startsWith('\uFEFF') ? '\uFEFF' : '') + (original.endsWith('\n') ? text : text.replace(/\r?\n$/, ''))
  );
}

/** Gives a function that opens the call, and again where it was left. It throws unless there is a change to run. */
export function editorFor(approval: Approval): () => Promise<Json> {
  const own = textOf(approval);
  const original = own?.text ?? JSON.stringify(approval.args, null, 2);
  const extension = own ? (EXTENSIONS[own.name] ?? path.extname(pathOf(approval) ?? '')) : '.json';
  let draft = original;
  return async () => {
    draft = await editText(draft, extension);
    if (draft === original) throw new Error('Nothing was changed.');
    if (draft.trim()) return own ? { ...(approval.args as JsonObject), [own.name]: draft } : parse.jsonObject(draft);
    draft = original;
    throw new Error('The text was left empty, so the edit is dropped.');
  };
}
