/** Files on their way in and out. */
import { createHash } from 'node:crypto';
import { z } from 'zod';
import type { FileRef, RunEvent } from '../client';
import type { ListedFile, ServedEvent } from './types';

/** Not `z.base64()`, whose pattern runs out of stack on a large file. */
export const base64 = z
  .string()
  .refine((text) => text.length % 4 === 0 && !/[^A-Za-z0-9+/]/.test(text.replace(/==?$/, '')), 'expected base64')
  .meta({ contentEncoding: 'base64' })
  .transform((text) => Buffer.from(text, 'base64'));

export const uploads = z
  .array(z.strictObject({ name: z.string(), mediaType: z.string().optional(), data: base64 }))
  .optional();

export const filesOf = (event: RunEvent): FileRef[] => ('files' in event && event.files) || [];

/** It names a file within its run, and is of no use elsewhere. */
export const idOf = ({ name, blob, data }: FileRef): string =>
  createHash('sha256')
    .update(JSON.stringify([name, blob, data]))
    .digest('hex')
    .slice(0, 32);

function listed(file: FileRef): ListedFile {
  const { name, mediaType, kind, size } = file;
  return { id: idOf(file), name, mediaType, kind, size };
}

export function withListedFiles(event: RunEvent): ServedEvent {
  const files = filesOf(event);
  return (files.length > 0 ? { ...event, files: files.map(listed) } : event) as ServedEvent;
}

/** A type in which no browser runs a script. HTML and SVG are text here. */
export function inertType({ kind, mediaType }: FileRef): string {
  if (kind === 'text') return 'text/plain;charset=utf-8';
  return kind === 'other' ? 'application/octet-stream' : mediaType;
}

export function download(file: FileRef, bytes: Uint8Array): Response {
  const name = encodeURIComponent(file.name).replace(/['()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16)}`);
  const disposition = `${file.kind === 'image' ? 'inline' : 'attachment'}; filename*=UTF-8''${name}`;
  return new Response(bytes, { headers: { 'content-type': inertType(file), 'content-disposition': disposition } });
}
