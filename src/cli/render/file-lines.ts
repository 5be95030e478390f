import type { FileRef } from '../../protocol';
import { count, joined, line } from './format';
import type { Line } from './terminal';

export const fileLines = (files: FileRef[] = [], indent = '  '): Line[] =>
  files.map(({ name, mediaType, size }) =>
    line(`${indent}${joined(`file ${JSON.stringify(name)}`, mediaType, count(size, 'byte'))}`, 'dim'),
  );
