import fs from 'node:fs';

/** SQLite needs room for its write-ahead log and for a step's results before the disk has none at all. */
const MIN_FREE_BYTES = 2_000_000;

/** A message for the user if the disk that holds `folder` is full. Temporal's own errors do not name this cause. */
export function fullDiskMessage(folder: string): string | undefined {
  if (freeBytes(folder) >= MIN_FREE_BYTES) return undefined;
  return `The disk that holds ${folder} is full, so Temporal cannot store runs. Free some space; what it has stored is kept.`;
}

function freeBytes(folder: string): number {
  try {
    const { bsize, blocks, bfree, bavail } = fs.statfsSync(folder);
    const hasNoFigures = blocks === 0;
    if (hasNoFigures) return Infinity;
    // Root may also use the blocks that the file system reserves.
    return bsize * (process.getuid?.() === 0 ? bfree : bavail);
  } catch {
    return Infinity;
  }
}
