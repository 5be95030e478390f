/** Data from models and tools. All of it is set as text. */
import type { ComponentChildren } from 'preact';
import { isObject } from '../../src/text';
import { revealed, words } from '../format';

/** JSON as a person reads it: fields by name, and lists by number. */
export function Value({ value }: { value: unknown }) {
  if (Array.isArray(value) && value.length > 0) {
    return (
      <ol class="items">
        {value.map((item: unknown) => (
          <li>
            <Value value={item} />
          </li>
        ))}
      </ol>
    );
  }
  if (isObject(value) && Object.keys(value).length > 0) {
    return (
      <dl class="facts">
        {Object.entries(value).map(([name, each]) => (
          <Fact name={revealed(words(name))}>
            <Value value={each} />
          </Fact>
        ))}
      </dl>
    );
  }
  if (typeof value === 'boolean') return <>{value ? 'Yes' : 'No'}</>;
  if (typeof value === 'number') return <>{value}</>;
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

const classOfRow = (row: string) => ({ '+': 'good', '-': 'bad', '@': 'muted' })[row.charAt(0)];

/** What a call would do: a sentence or a diff. */
export function Preview({ text }: { text: string }) {
  if (!/^@@ /m.test(text)) return <p class="preview text">{revealed(text)}</p>;
  return (
    <pre class="block diff" tabIndex={0}>
      {revealed(text)
        .trimEnd()
        .split('\n')
        .map((row) => (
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
