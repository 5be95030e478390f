/** A file, as messages and events hold it. */
import { isObject } from '../text';

/** An `image` is a PNG, JPEG, GIF or WebP. A tool may return a file of the kind `other`, which no model is sent. */
export type FileKind = 'image' | 'pdf' | 'text' | 'other';

/** `client.readFile` gives its bytes. It has either `blob` or `data`. */
export interface FileRef {
  name: string;
  mediaType: string;
  kind: FileKind;
  /** In bytes. */
  size: number;
  /** An estimate of what it adds to a prompt. Compaction lowers that of a text file to cut it. */
  tokens: number;
  /** Its name in the blob store. */
  blob?: string;
  /** Its bytes in base64: in history when there is no blob store, and in every request to a model. */
  data?: string;
}

export const FILE_LIMITS = {
  bytes: 20 * 2 ** 20,
  /** Of one input, message or result. */
  count: 20,
  /** Of their files together, and of those in one request to a model. */
  totalBytes: 50 * 2 ** 20,
  /** The same with no blob store. */
  inlineBytes: 45_000,
  nameLength: 255,
} as const;

const KINDS: unknown[] = ['image', 'pdf', 'text', 'other'] satisfies FileKind[];
const FIELDS = ['name', 'mediaType', 'kind', 'size', 'tokens', 'blob', 'data'];

const isShort = (value: unknown) => typeof value === 'string' && value !== '' && value.length <= FILE_LIMITS.nameLength;
const isCount = (value: unknown) => Number.isSafeInteger(value) && (value as number) >= 0;

const isFileRef = (value: unknown): value is FileRef =>
  isObject(value) &&
  Object.keys(value).every((field) => FIELDS.includes(field)) &&
  [value.name, value.mediaType].every(isShort) &&
  KINDS.includes(value.kind) &&
  [value.size, value.tokens].every(isCount) &&
  (value.data === undefined ? isShort(value.blob) : typeof value.data === 'string' && value.blob === undefined);

/** Whether it is what a client makes of the files of one input or message. */
export const areFileRefs = (value: unknown): value is FileRef[] =>
  Array.isArray(value) &&
  value.length <= FILE_LIMITS.count &&
  value.every(isFileRef) &&
  value.reduce((sum, { data = '' }) => sum + data.length, 0) <= FILE_LIMITS.inlineBytes * 1.4;

/** For a spread, so that what has no files has no such field. */
export const filesField = (files: FileRef[] | undefined): { files?: FileRef[] } => (files?.length ? { files } : {});

/**
 * The files that a worker left out of one request: the model takes none of their `type`, the request had no `room`, or
 * the API `refused` them. A range counts all files of the request's messages, and ends before `to`.
 */
export type LeftOutFiles = Partial<Record<'type' | 'room' | 'refused', [from: number, to: number][]>>;

/** What a model reads in a file's place. Its length moves compaction, so replay depends on it. */
export const leftOutNotice = ({ name, mediaType }: Pick<FileRef, 'name' | 'mediaType'>, why: string): string =>
  `[The file ${JSON.stringify(name)} (${mediaType}) was left out: ${why}.]`;
