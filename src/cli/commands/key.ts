import type { KeyRecords, Labels } from '../../client';
import { UsageError } from '../exit';
import { joined, line, time } from '../render/format';
import { printJson, printLines, say } from '../render/terminal';
import { withSharedWorker } from '../session/shared-worker';
import { osUser } from '../session/user';

interface Flags {
  label?: Labels;
  thread?: string;
  free?: boolean;
  by?: string;
  reason?: string;
  json?: boolean;
}

export async function key(tool: string, name: string, flags: Flags): Promise<void> {
  const { label: labels, thread, free, by = osUser(), reason, json } = flags;
  if (!free && (flags.by ?? reason)) throw new UsageError('--by and --reason go with --free.');
  if (free && !by) throw new UsageError('Say who frees the key with --by.');
  const records = await withSharedWorker((client) =>
    free ? client.freeKey(tool, name, { labels, thread, by: by!, reason }) : client.key(tool, name, { labels, thread }),
  );
  if (json) return printJson(records);
  const lines = linesOf(records).map((text) => line(text));
  if (lines.length === 0) say('The key remembers nothing.');
  else printLines(lines);
}

const linesOf = ({ done, unknownOutcomes, freed }: KeyRecords): string[] => [
  ...done.map(({ brief, runId, at }) => joined(`Done: ${brief || '(forgotten)'}`, runId, at && time(new Date(at)))),
  ...unknownOutcomes.map((id) => `Unknown outcome: ${id}`),
  ...freed.map(({ brief, by, freedAt, reason }) =>
    joined(`Freed: ${brief}`, `by ${by}`, time(new Date(freedAt)), reason),
  ),
];
