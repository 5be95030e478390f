/** Recordings in a folder, one JSON file each. */
import fs from 'node:fs';
import path from 'node:path';
import { decodeText } from '../files/encoding';
import { hash } from '../text';
import { checkRecording, RecordingError } from './check-recording';
import type { Recording } from './recording';

const MAX_NAME_LENGTH = 100;
const WINDOWS_DEVICE = /^(con|prn|aux|nul|com\d|lpt\d)$/;

/** The id, if every file system takes it and tells it from all others. Otherwise what is plain of it, and its hash. */
export function fileNameOf(runId: string): string {
  const words = runId.toLowerCase().match(/[a-z\d_]+/g) ?? ['run'];
  const plain = words.join('-').slice(0, MAX_NAME_LENGTH);
  return plain === runId && !WINDOWS_DEVICE.test(plain) ? `${plain}.json` : `${plain}~${hash(runId)}.json`;
}

/**
 * The recordings that `holdfast export` wrote: each `.json` file in the folder or below it, in the order of their names.
 * It needs no server. A file that cannot be used, or a folder with none, throws RecordingError.
 */
export function readRecordings(folder: string): Recording[] {
  if (!fs.statSync(folder, { throwIfNoEntry: false })?.isDirectory())
    throw new RecordingError(`No folder ${path.resolve(folder)}. \`holdfast export --out\` writes one.`);
  const names = fs.readdirSync(folder, { recursive: true, encoding: 'utf8' }).filter(isCase).sort();
  if (names.length === 0)
    throw new RecordingError(`${path.resolve(folder)} has no recordings. \`holdfast export --out\` writes them.`);
  return names.map((name) => readRecording(path.join(folder, name)));
}

/** Editors and macOS leave hidden files beside the real ones. */
const isCase = (name: string): boolean =>
  /\.json$/i.test(name) && !name.split(path.sep).some((part) => part.startsWith('.'));

export const readRecording = (file: string): Recording => checkRecording(file, readJson(file));

function readJson(file: string): unknown {
  try {
    const text = decodeText(fs.readFileSync(file))?.text.trim();
    if (!text) throw new Error(text === undefined ? 'It is not text.' : 'It is empty.');
    return JSON.parse(text);
  } catch (error) {
    throw new RecordingError(`${file} cannot be read as a recording. ${(error as Error).message}`);
  }
}
