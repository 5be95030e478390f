import fs from 'node:fs';
import path from 'node:path';
import writeAtomically from 'write-file-atomic';
import { checkRecording } from '../../rehearsal/check-recording';
import type { Recording } from '../../rehearsal/recording';
import { fileNameOf, readRecording } from '../../rehearsal/recording-files';
import { EXIT, explain, UsageError } from '../exit';
import { count, flat } from '../render/format';
import { print, printJson, say } from '../render/terminal';
import { loadDefault } from '../session/agents-file';
import { mapRecordings, type RecordingFlags } from '../session/recordings';

interface Flags extends RecordingFlags {
  out: string;
  redact?: string;
  json?: boolean;
}

type Redact = (recording: Recording) => Promise<Recording>;

const ONLY_OWNER = { folder: 0o700, file: 0o600 };
const HOLDS_DATA =
  "These files hold your customers' data in plain text: what they said, their files, and what tools returned. " +
  '`holdfast forget` does not reach them.';

export async function exportRuns(ids: string[], flags: Flags): Promise<void> {
  const { out, json } = flags;
  if (fs.statSync(out, { throwIfNoEntry: false })?.isDirectory() === false)
    throw new UsageError(`${out} is a file. --out names a folder.`);
  const redact = flags.redact === undefined ? undefined : await loadRedact(flags.redact);
  const taken = new Set<string>();

  const { fetched: exported, failed } = await mapRecordings(ids, flags, async (original) => {
    const { runId, incomplete } = original;
    const recording = redact ? await redact(original) : original;
    // An id can hold a customer's address, so the redacted one names the file.
    const file = path.join(out, fileNameOf(recording.runId));
    if (taken.has(file)) throw new Error(`${flags.redact} gave two runs the id ${JSON.stringify(recording.runId)}.`);
    taken.add(file);
    await write(file, recording);
    return { runId, file, incomplete };
  });

  for (const { runId, incomplete } of exported)
    if (incomplete) say(flat(`Run ${runId} is incomplete. ${incomplete}`), 'yellow');
  for (const { runId, message } of failed) say(flat(`Run ${runId} was not exported. ${message}`), 'red');
  if (json) printJson({ exported, failed });
  else print(`Exported ${count(exported.length, 'run')} to ${out}.`);
  const advice = redact
    ? 'Read them before you share or commit them.'
    : 'Use --redact before you share or commit them.';
  if (exported.length > 0) say(`${HOLDS_DATA} ${advice}`, 'yellow');
  if (failed.length > 0) process.exitCode = EXIT.failed;
}

async function write(file: string, recording: Recording): Promise<void> {
  try {
    if (fs.existsSync(file)) readRecording(file);
  } catch (error) {
    throw new Error(`Only a recording is replaced, so move this file away first: ${explain(error)}`, { cause: error });
  }
  fs.mkdirSync(path.dirname(file), { recursive: true, mode: ONLY_OWNER.folder });
  await writeAtomically(file, `${JSON.stringify(recording, null, 2)}\n`, { mode: ONLY_OWNER.file });
}

async function loadRedact(file: string): Promise<Redact> {
  if (!fs.statSync(file, { throwIfNoEntry: false })?.isFile())
    throw new UsageError(`No file ${path.resolve(file)} to redact with.`);
  const redact = await loadDefault(file);
  if (typeof redact !== 'function')
    throw new UsageError(`The default export of ${file} must be a function that takes a recording and returns one.`);

  return async (original) => {
    const wasIncomplete = original.incomplete !== undefined;
    let text: string | undefined;
    try {
      text = JSON.stringify(await (redact as Redact)(original));
    } catch (error) {
      throw new Error(`${file} failed: ${explain(error)}`, { cause: error });
    }
    const redacted = checkRecording(`What ${file} returned`, JSON.parse(text ?? 'null'));
    // A function that picks the fields to keep must not make a part of a run look like the whole.
    if (wasIncomplete) redacted.incomplete ??= 'The reason was redacted.';
    return redacted;
  };
}
