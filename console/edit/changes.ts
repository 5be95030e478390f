import { canonical, isObject } from '../../src/text';
import { labelOf, narrowed, type Schema, schemaOfField } from './schema';

export interface Change {
  label: string;
  schema: Schema;
  before: unknown;
  after: unknown;
}

/** The fields that differ. A list counts as one field, since its rows may have moved. */
export function changesOf(before: unknown, after: unknown, schema: Schema, labels: string[] = []): Change[] {
  if (canonical([before]) === canonical([after])) return [];
  if (!isObject(before) || !isObject(after)) return [{ label: labels.join(' › '), schema, before, after }];
  return Object.keys({ ...before, ...after }).flatMap((name) => {
    const field = schemaOfField(narrowed(schema, after).schema, name);
    const label = labelOf(name, narrowed(field, after[name]).schema);
    return changesOf(before[name], after[name], field, [...labels, label]);
  });
}
