/** Remembers a folder's last chat, for `--continue`. */
import fs from 'node:fs';
import path from 'node:path';
import writeAtomically from 'write-file-atomic';
import { z } from 'zod';
import { homeOf } from '../../embedded/link';
import { UsageError } from '../exit';

const name = z.string().min(1).optional();
/** It holds nothing that loosens the sandbox or approves a call: those are asked for each time. */
const lastChat = z.object({
  thread: z.string().min(1),
  choice: z.object({ agents: name.or(z.literal(false)), agent: name, model: name, api: name }),
});

export type LastChat = z.infer<typeof lastChat>;

const file = () => path.join(homeOf('.'), 'chat.json');

export function readLastChat(): LastChat {
  if (!fs.existsSync(file()))
    throw new UsageError(`${process.cwd()} has had no chat. Start one with \`holdfast chat\`.`);
  try {
    return lastChat.parse(JSON.parse(fs.readFileSync(file(), 'utf8')));
  } catch {
    throw new UsageError(`${file()} cannot be read. Name the chat with --thread, or start a new one.`);
  }
}

export const saveLastChat = (chat: LastChat): Promise<void> => writeAtomically(file(), JSON.stringify(chat));
