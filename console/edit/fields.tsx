/** A control for each part of a tool's arguments. A part that nobody touches keeps its exact value. */
import type { ComponentChildren } from 'preact';
import { useId, useState } from 'preact/hooks';
import type { Json, JsonObject } from '../../src/protocol';
import { asText, isObject } from '../../src/text';
import { words } from '../format';
import { type Control, controlOf, pathOf, type Schema, schemaOf, withoutNull } from './schema';

interface FieldProps {
  label: string;
  path: string;
  schema: Schema;
  required: boolean;
  value: Json | undefined;
  problems: Map<string, string>;
  /** Undefined when the field was emptied. */
  onChange: (value: Json | undefined) => void;
}

/** Ties a control to its label and its problem. */
type Wired = FieldProps & { wiring: { id: string; name: string; 'aria-invalid': boolean; 'aria-describedby': string } };

const CONTROLS: Record<Control, (props: Wired) => ComponentChildren> = {
  choice: Choice,
  text: Text,
  number: Amount,
  json: AnyJson,
  group: Group,
  list: List,
};

function Field(given: FieldProps) {
  const id = useId();
  const { schema, nullable } = withoutNull(given.schema);
  const onChange: FieldProps['onChange'] = (value) => given.onChange(value ?? (nullable ? null : value));
  const props = { ...given, schema, onChange, required: given.required && !nullable };
  const control = controlOf(schema);
  const Input = CONTROLS[control];
  const problem = props.problems.get(props.path);
  const wiring = { id, name: props.path, 'aria-invalid': Boolean(problem), 'aria-describedby': `${id}-notes` };
  const label = schema.title ?? props.label;
  const body = (
    <>
      <Input {...props} wiring={wiring} />
      <div id={`${id}-notes`}>
        {problem && <p class="problem">{problem}</p>}
        {schema.description && <p class="hint">{schema.description}</p>}
      </div>
    </>
  );
  return control === 'group' || control === 'list' ? (
    <fieldset name={props.path} aria-describedby={`${id}-notes`}>
      <legend>{label}</legend>
      {body}
    </fieldset>
  ) : (
    <div class="field">
      <label for={id}>
        {label} {!props.required && <span class="muted">(optional)</span>}
      </label>
      {body}
    </div>
  );
}

export function Group({ path, schema, required, value, problems, onChange }: Omit<FieldProps, 'label'>) {
  const object = isObject(value) ? value : {};
  const [schemas] = useState(() => {
    const unlisted = Object.entries(object).filter(([name]) => !Object.hasOwn(schema.properties ?? {}, name));
    return [
      ...Object.entries(schema.properties ?? {}),
      ...unlisted.map(([name, each]) => [name, schemaOf(each)] as const),
    ];
  });
  function change(name: string, next: Json | undefined) {
    const entries = Object.entries({ ...object, [name]: next }).filter(([, each]) => each !== undefined);
    onChange(entries.length > 0 || required ? (Object.fromEntries(entries) as JsonObject) : undefined);
  }
  return (
    <>
      {schemas.map(([name, each]) => (
        <Field
          label={words(name)}
          path={pathOf(path, name)}
          schema={each}
          required={(required || isObject(value)) && Boolean(schema.required?.includes(name))}
          value={object[name]}
          problems={problems}
          onChange={(next) => change(name, next)}
        />
      ))}
    </>
  );
}

function List({ label, path, schema, value, problems, onChange }: Wired) {
  // The controls keep what was typed into them, so each row needs a key that outlasts the removal of another.
  const [rows, setRows] = useState<{ key: object; item?: Json }[]>(() =>
    (Array.isArray(value) ? value : []).map((item) => ({ key: {}, item })),
  );
  function change(next: typeof rows) {
    setRows(next);
    onChange(next.map(({ item }) => item ?? null));
  }
  return (
    <>
      {rows.map(({ key, item }, index) => (
        <div class="list-row" key={key}>
          <Field
            label={`${label} ${index + 1}`}
            path={pathOf(path, index)}
            schema={schema.items!}
            required
            value={item}
            problems={problems}
            onChange={(next) => change(rows.with(index, { key, item: next }))}
          />
          <button
            type="button"
            aria-label={`Remove ${label} ${index + 1}`}
            onClick={() => change(rows.toSpliced(index, 1))}
          >
            Remove
          </button>
        </div>
      ))}
      <button type="button" onClick={() => change([...rows, { key: {} }])}>
        Add to {label.toLowerCase()}
      </button>
    </>
  );
}

function Choice({ wiring, schema, required, value, onChange }: Wired) {
  const choices = schema.enum ?? [true, false];
  const chosen = choices.indexOf(value as Json);
  return (
    <select
      {...wiring}
      required={required}
      value={chosen < 0 ? '' : String(chosen)}
      onChange={({ currentTarget: { value } }) => onChange(value ? choices[Number(value)] : undefined)}
    >
      {(!required || chosen < 0) && <option value="">Not set</option>}
      {choices.map((choice, index) => (
        <option value={index}>{typeof choice === 'boolean' ? (choice ? 'Yes' : 'No') : asText(choice)}</option>
      ))}
    </select>
  );
}

function Text({ wiring, schema, required, value, onChange }: Wired) {
  const [first] = useState(asText(value ?? ''));
  const props = {
    ...wiring,
    required: required && (value === undefined || Boolean(schema.minLength)),
    defaultValue: first,
    onInput({ currentTarget: { value: typed } }: { currentTarget: { value: string } }) {
      // A browser gives every line break as \n.
      const text = first.includes('\r\n') ? typed.replaceAll('\n', '\r\n') : typed;
      onChange(text || required ? text : undefined);
    },
  };
  return /[\r\n]/.test(first) || first.length > 60 ? <textarea {...props} rows={5} /> : <input {...props} />;
}

function Amount({ wiring, schema, required, value, onChange }: Wired) {
  const [first] = useState(asText(value ?? ''));
  return (
    <input
      {...wiring}
      type="number"
      required={required}
      step={schema.type === 'integer' ? 1 : 'any'}
      // A browser counts steps from `min`, so a fraction there would refuse every whole number.
      min={Number.isInteger(schema.minimum) ? schema.minimum : undefined}
      max={schema.maximum}
      defaultValue={first}
      onInput={({ currentTarget }) => onChange(currentTarget.value ? currentTarget.valueAsNumber : undefined)}
    />
  );
}

function AnyJson({ wiring, required, value, onChange }: Wired) {
  const [first] = useState(JSON.stringify(value, null, 2));
  function read(input: HTMLTextAreaElement) {
    try {
      onChange(input.value.trim() ? (JSON.parse(input.value) as Json) : undefined);
      input.setCustomValidity('');
    } catch (error) {
      input.setCustomValidity(`This field takes JSON. ${(error as Error).message}`);
    }
  }
  return (
    <textarea
      {...wiring}
      class="code"
      rows={4}
      required={required}
      defaultValue={first}
      onInput={(event) => read(event.currentTarget)}
    />
  );
}
