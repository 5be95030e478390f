/** A control for each part of a tool's arguments. A part that nobody touches keeps its exact value. */
import type { ComponentChildren } from 'preact';
import { useId, useState } from 'preact/hooks';
import type { Json, JsonObject } from '../../src/protocol';
import { asText, isBlank, isObject } from '../../src/text';
import { moneyHint, readNumber, typedNumber } from './numbers';
import { type Control, controlOf, labelOf, narrowed, pathOf, type Schema, schemaOfField, schemaOfItem } from './schema';

interface FieldProps {
  name: string;
  path: string;
  schema: Schema;
  required: boolean;
  value: Json | undefined;
  /** By the id of a control. `touch` says that its value has changed. */
  problems: { of: (id: string) => string | undefined; touch: (id: string) => void };
  /** Undefined when the field was emptied. */
  onChange: (value: Json | undefined) => void;
}

/** Ties a control to its label and its problem. */
type Wired = FieldProps & {
  label: string;
  wiring: { id: string; name: string; 'aria-invalid': boolean; 'aria-describedby': string };
};

const CONTROLS: Record<Control, (props: Wired) => ComponentChildren> = {
  choice: Choice,
  text: Text,
  number: Amount,
  group: Group,
  list: List,
};

function Field(given: FieldProps) {
  const id = useId();
  const [{ schema, nullable }] = useState(() => narrowed(given.schema, given.value));
  function onChange(value: Json | undefined) {
    given.problems.touch(id);
    given.onChange(value ?? (nullable ? null : value));
  }
  const props = { ...given, schema, onChange, required: given.required && !nullable };
  const control = controlOf(schema);
  const Input = CONTROLS[control];
  const problem = props.problems.of(id);
  const wiring = { id, name: props.path, 'aria-invalid': Boolean(problem), 'aria-describedby': `${id}-notes` };
  const label = labelOf(props.name, schema);
  const money = schema['x-money'];
  // The description is for the model, which writes cents where a person writes dollars.
  const hints = [money && moneyHint(money), money?.unit !== 'minor' && schema.description];
  const body = (
    <>
      <Input {...props} label={label} wiring={wiring} />
      <div id={`${id}-notes`}>
        {problem && <p class="problem">{problem}</p>}
        {hints.map((hint) => hint && <p class="hint">{hint}</p>)}
      </div>
    </>
  );
  return control === 'group' || control === 'list' ? (
    <fieldset id={id} name={props.path} aria-describedby={`${id}-notes`}>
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

function isEmpty(value: Json | undefined): boolean {
  if (typeof value === 'string') return isBlank(value);
  return value == null || (typeof value === 'object' && Object.values(value).every(isEmpty));
}

/** An optional group whose fields have all been emptied is absent. */
export function Group({ path, schema, required, value, problems, onChange }: Omit<FieldProps, 'name'>) {
  const [object, setObject] = useState<Partial<JsonObject>>(isObject(value) ? value : {});
  const names = Object.keys({ ...schema.properties, ...object });
  function change(name: string, next: Json | undefined) {
    const changed = { ...object, [name]: next };
    setObject(changed);
    const given = Object.fromEntries(Object.entries(changed).filter(([, each]) => each !== undefined)) as JsonObject;
    onChange(required || !isEmpty(given) ? given : undefined);
  }
  return (
    <>
      {names.map((name) => (
        <Field
          key={name}
          name={name}
          path={pathOf(path, name)}
          schema={schemaOfField(schema, name)}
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
            name={`${label} ${index + 1}`}
            path={pathOf(path, index)}
            schema={schemaOfItem(schema, index)}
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
  const choices = schema.enum ?? (schema.const === undefined ? [true, false] : [schema.const]);
  const chosen = choices.indexOf(value as Json);
  return (
    <select
      {...wiring}
      required={required}
      value={chosen < 0 ? '' : String(chosen)}
      onChange={({ currentTarget: { value } }) => onChange(value ? choices[Number(value)] : undefined)}
    >
      <option value="">Not set</option>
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

/** A text field, since a browser's number field drops the characters that it does not know, and follows the wheel. */
function Amount({ wiring, schema, required, value, onChange }: Wired) {
  const [first] = useState(typeof value === 'number' ? { value, text: typedNumber(value, schema) } : undefined);
  function read(input: HTMLInputElement) {
    const text = input.value.trim();
    const number = text === first?.text ? first.value : text ? readNumber(text, schema) : undefined;
    input.setCustomValidity(typeof number === 'string' ? number : '');
    if (!text) input.value = '';
    // Text that is no number stops the form, so it is never sent.
    onChange(typeof number === 'string' ? text : number);
  }
  return (
    <input
      {...wiring}
      autocomplete="off"
      required={required}
      defaultValue={first?.text}
      onInput={(event) => read(event.currentTarget)}
    />
  );
}
