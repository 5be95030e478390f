/** Knows the calls of the workspace tools by their names and shapes, to show them as commands and edits. */
import type { Approval, Json } from '../../protocol';
import { isObject } from '../../text';

interface Call {
  tool: string;
  args: Json;
}

/** The argument that holds a call's text. */
const TEXT_ARGUMENTS = new Map([
  ['run_shell', 'command'],
  ['run_python', 'code'],
  ['write_file', 'content'],
  ['edit_file', 'new_text'],
]);
const EDIT_ARGUMENTS = ['path', 'content', 'old_text', 'new_text', 'replace_all'];

export function textOf({ tool, args }: Call): { name: string; text: string } | undefined {
  const name = TEXT_ARGUMENTS.get(tool);
  const text = name && isObject(args) ? args[name] : undefined;
  return name && typeof text === 'string' ? { name, text } : undefined;
}

/** The shell command or the Python program, if that is all the call has. */
export const scriptOf = (call: Call): string | undefined =>
  call.tool.startsWith('run_') && Object.keys(call.args ?? {}).length === 1 ? textOf(call)?.text : undefined;

export const isEdit = (call: Call): boolean =>
  call.tool.endsWith('_file') &&
  textOf(call) !== undefined &&
  Object.keys(call.args!).every((name) => EDIT_ARGUMENTS.includes(name));

export const pathOf = ({ args }: Call): string | undefined =>
  isObject(args) && typeof args.path === 'string' ? args.path : undefined;

/** An edit's diff, if it shows the whole change. One that was cut ends with a notice. */
export const wholeDiffOf = ({ preview, ...call }: Approval): string | undefined =>
  isEdit(call) && preview?.startsWith('--- ') && preview.endsWith('\n') ? preview : undefined;
