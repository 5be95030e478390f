/** A list's filters, which live in the URL. */
import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { showWith } from '../route';

interface FilterFormProps {
  page: string;
  /** The value of each field, by its name. */
  filter: Record<string, string>;
  children: ComponentChildren;
}

const fieldOf = (form: HTMLFormElement, name: string) => form.elements.namedItem(name) as HTMLInputElement;

const isTime = ({ type }: HTMLInputElement) => type === 'datetime-local';

/** The URL has a time in UTC, so that a link shows the same rows in every time zone. */
const valueOf = (field: HTMLInputElement): string =>
  isTime(field) && field.value ? new Date(field.value).toISOString() : field.value.trim();

function localTime(iso: string): string {
  const time = new Date(iso);
  return Number.isNaN(+time) ? '' : new Date(+time - time.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

export function FilterForm({ page, filter, children }: FilterFormProps) {
  const ref = useRef<HTMLFormElement>(null);
  // The URL sets the fields only when it changes, so that a refresh of the page's data leaves typing alone.
  useLayoutEffect(() => {
    for (const [name, value] of Object.entries(filter)) {
      const field = fieldOf(ref.current!, name);
      field.value = isTime(field) ? localTime(value) : value;
    }
  }, Object.values(filter));
  const show = (form: HTMLFormElement) =>
    showWith(page, Object.fromEntries(Object.keys(filter).map((name) => [name, valueOf(fieldOf(form, name))])));
  return (
    <form
      ref={ref}
      class="filters"
      role="search"
      // A time changes with each key that is typed.
      onChange={({ currentTarget, target }) => isTime(target as HTMLInputElement) || currentTarget.requestSubmit()}
      onSubmit={(event) => {
        event.preventDefault();
        show(event.currentTarget);
      }}
    >
      {children}
      <button>Filter</button>
    </form>
  );
}

export const LabelField = () => (
  <label class="field">
    <span>Label</span>
    <input
      name="label"
      placeholder="name=value"
      pattern="\s*[^=\s][^=]*=\s*\S.*"
      title="A label needs a name and a value, such as tenant=acme."
    />
  </label>
);

export const TimeField = ({ name, label }: { name: string; label: string }) => (
  <label class="field time">
    <span>{label}</span>
    <input name={name} type="datetime-local" max="9999-12-31T23:59" />
  </label>
);

export const tidyLabel = (typed: string): string => typed.replace(/\s*=\s*/, '=');
