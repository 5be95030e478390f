import { useEffect, useRef, useState } from 'preact/hooks';
import type { Json } from '../../src/protocol';
import { Form } from '../ui/form';
import { type Poster, refusalOf } from '../use-post';
import { Group } from './fields';
import { problemsByPath, type Schema } from './schema';

interface EditFormProps {
  args: Json;
  /** With none, the fields go by the values. */
  schema?: Schema;
  poster: Poster;
  onSubmit: (args: Json) => unknown;
  onClose: () => void;
}

const controlsIn = (parent?: HTMLElement | null) => [...(parent?.querySelectorAll<HTMLInputElement>('[name]') ?? [])];

/** The browser finds what it can, such as a number out of range. The tool finds the rest. Both show beside the field. */
export function EditForm({ args, schema = {}, poster, onSubmit, onClose }: EditFormProps) {
  const [edited, setEdited] = useState(args);
  const [found, setFound] = useState(new Map<string, string>());
  const fields = useRef<HTMLDivElement>(null);

  const refusal = refusalOf(poster);
  const paths = controlsIn(fields.current).map(({ name }) => name);
  const refused = refusal?.code === 'invalid_edit' ? problemsByPath(refusal.message, paths) : undefined;
  const problems = refused ?? found;
  const general = refused?.get('');
  const error = refused ? (general ? new Error(general) : undefined) : poster.error;

  useEffect(() => fields.current!.querySelector<HTMLElement>('[aria-invalid=true]')?.focus(), [found, poster.error]);

  function submit() {
    const invalid = controlsIn(fields.current).filter(({ validationMessage }) => validationMessage);
    setFound(new Map(invalid.map(({ name, validationMessage }) => [name, validationMessage])));
    if (invalid.length > 0) poster.forgetError();
    else onSubmit(edited);
  }

  return (
    <Form poster={{ ...poster, error }} submit="Approve with changes" noValidate onSubmit={submit} onClose={onClose}>
      <div ref={fields} class="stack">
        <Group
          path=""
          schema={schema}
          required
          value={edited}
          problems={problems}
          onChange={(next) => setEdited(next!)}
        />
      </div>
    </Form>
  );
}
