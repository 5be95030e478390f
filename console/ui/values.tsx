/** Data from models and tools. All of it is set as text. */
import type { ComponentChildren } from 'preact';
import { isObject } from '../../src/text';
import { shownNumber } from '../edit/numbers';
import { labelOf, narrowed, type Schema, schemaOfField, schemaOfItem } from '../edit/schema';
import { revealed } from '../format';

/** JSON as a person reads it: fields by name, and lists by number. A schema gives titles, and says what is money. */
export function Value({ value, schema: given = {} }: { value: unknown; schema?: Schema }) {
  const { schema } = narrowed(given, value);
  if (Array.isArray(value) && value.length > 0) {
    return (
      <ol class="items">
        {value.map((item: unknown, index) => (
          <li>
            <Value value={item} schema={schemaOfItem(schema, index)} />
          </li>
        ))}
      </ol>
    );
  }
  if (isObject(value) && Object.keys(value).length > 0) {
    return (
      <dl class="facts">
        {Object.entries(value).map(([name, each]) => (
          <Fact name={revealed(labelOf(name, narrowed(schemaOfField(schema, name), each).schema))}>
            <Value value={each} schema={schemaOfField(schema, name)} />
          </Fact>
        ))}
      </dl>
    );
  }
  if (typeof value === 'boolean') return <>{value ? 'Yes' : 'No'}</>;
  if (typeof value === 'number') return <>{shownNumber(value, schema)}</>;
  if (typeof value !== 'string' || value === '') return <i class="muted">None</i>;
  return value.includes('\n') || value.length > 400 ? (
    <Block text={value} />
  ) : (
    <span class="text">{revealed(value)}</span>
  );
}

export const Fact = ({ name, children }: { name: string; children: ComponentChildren }) => (
  <div>
    <dt>{name}</dt>
    <dd>{children}</dd>
  </div>
);

/** It scrolls when it is long, so the keyboard can reach it. */
export const Block = ({ text }: { text: string }) => (
  <pre class="block" tabIndex={0}>
    {revealed(text)}
  </pre>
);

const classOfRow = (row: string) => ({ '+': 'good', '-': 'bad' })[row.charAt(0)];

/** The rows of a unified diff without its line numbers. The arguments name the file, if there is only one. */
function rowsOf(diff: string): string[] {
  const rows = diff
    .replace(/^--- .*\n\+\+\+ .*\n(?=@@ )/, '')
    .trimEnd()
    .split('\n');
  return rows.flatMap((row, index) => (!row.startsWith('@@ ') ? [row] : index > 0 ? ['⋯'] : []));
}

/** What a call would do: a sentence or a diff. */
export function Preview({ text }: { text: string }) {
  if (!/^@@ /m.test(text)) return <p class="preview text">{revealed(text)}</p>;
  return (
    <pre class="block diff" tabIndex={0}>
      {rowsOf(revealed(text)).map((row) => (
        <span class={classOfRow(row)}>{`${row}\n`}</span>
      ))}
    </pre>
  );
}

export const Labels = ({ labels = {} }: { labels?: Record<string, string> }) => (
  <span class="labels">
    {Object.entries(labels).map(([name, value]) => (
      <span class="label">
        <span class="muted">{name}</span> {revealed(value)}
      </span>
    ))}
  </span>
);
