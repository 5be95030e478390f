import { writeFile } from 'node:fs/promises';

/** Replaces the file in one step, and keeps its mode. If it rejects, the file is as it was. */
export async function replaceFile(file: string, content: Buffer): Promise<void> {
  const { default: writeAtomically } = await import('write-file-atomic');
  // The library writes once and ignores a short write, so on a full disk it would put a cut file in place. It awaits
  // this hook, although its types do not say so.
  const fill = (temporary: string): unknown => writeFile(temporary, content);
  await writeAtomically(file, '', { tmpfileCreated: fill });
}
