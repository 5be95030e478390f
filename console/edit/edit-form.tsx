import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { EditPreview } from '../../src/client';
import type { Json } from '../../src/protocol';
import { Form } from '../ui/form';
import { type Poster, refusalOf, usePost } from '../use-post';
import { changesOf } from './changes';
import { Group } from './fields';
import { Review } from './review';
import { problemsByPath, type Schema } from './schema';

interface EditFormProps {
  /** The approval's path in the API. */
  path: string[];
  args: Json;
  /** With none, the fields go by the values. */
  schema?: Schema;
  poster: Poster;
  onSubmit: (args: Json) => unknown;
  onClose: () => void;
}

/** By the id of a control, which stays with it when its row moves. `GENERAL` stands for the form as a whole. */
type Problems = Map<string, string>;

const GENERAL = '';
const UNCHANGED = 'You have changed nothing. Change a field, or go back and approve it as it is.';

const problemOf = ({ validity, validationMessage }: HTMLInputElement) =>
  validity.valueMissing ? 'Fill this in.' : validationMessage;

/** The form finds what it can, such as a number out of range. The tool finds the rest. Both show beside the field. */
export function EditForm({ path, args, schema = {}, poster, onSubmit, onClose }: EditFormProps) {
  const [edited, setEdited] = useState(args);
  const [found, setFound] = useState<Problems>(new Map());
  const [refused, setRefused] = useState<Problems>(new Map());
  const [checked, setChecked] = useState<EditPreview>();
  const [attempts, setAttempts] = useState(0);
  const checker = usePost();
  const fields = useRef<HTMLFieldSetElement>(null);
  const controls = () => [...fields.current!.querySelectorAll<HTMLInputElement>('[name]')];
  const findProblems = (among: HTMLInputElement[]): Problems =>
    new Map(among.filter(problemOf).map((control) => [control.id, problemOf(control)]));

  // Typing can mend a problem, but shows no new one: half a number is no mistake yet.
  useLayoutEffect(() => setFound(findProblems(controls().filter(({ id }) => found.has(id)))), [edited]);

  const refusal = refusalOf(checker);
  const isInvalid = refusal?.code === 'invalid_edit';
  useLayoutEffect(() => {
    if (!isInvalid) return;
    const ids = new Map(controls().map(({ name, id }) => [name, id]));
    const byPath = [...problemsByPath(refusal.message, [...ids.keys()])];
    setRefused(new Map(byPath.map(([name, problem]) => [ids.get(name) ?? GENERAL, problem])));
    setAttempts(attempts + 1);
  }, [checker.error]);

  useLayoutEffect(() => {
    if (attempts === 0) return;
    const first = (selector: string) => fields.current!.querySelector<HTMLElement>(selector);
    (first('[aria-invalid=true]') ?? first('input, select, textarea'))?.focus();
  }, [attempts]);

  async function check() {
    const problems = findProblems(controls());
    setFound(problems);
    setRefused(new Map());
    if (problems.size > 0) return setAttempts(attempts + 1);
    const differs = (next: Json) => changesOf(args, next, schema).length > 0;
    // The tool's schema may turn a change back, as when it trims text or fills in a default.
    const answer = differs(edited) ? await checker.send<EditPreview>([...path, 'preview'], { args: edited }) : { args };
    if (answer && differs(answer.args)) setChecked(answer);
    else if (answer) setRefused(new Map([[GENERAL, UNCHANGED]]));
  }
  function touch(touched: string) {
    setRefused((before) => new Map([...before].filter(([id]) => id !== touched && id !== GENERAL)));
  }
  function goBack() {
    poster.forgetError();
    setChecked(undefined);
    setAttempts(attempts + 1);
  }

  const general = refused.get(GENERAL);
  const error = general ? new Error(general) : isInvalid ? undefined : checker.error;
  return (
    <>
      <div hidden={Boolean(checked)}>
        <Form
          poster={{ busy: checker.busy, error }}
          submit="Review changes"
          noValidate
          onSubmit={check}
          onClose={onClose}
        >
          <fieldset ref={fields} class="stack bare" disabled={checker.busy}>
            <Group
              path=""
              schema={schema}
              required
              value={edited}
              problems={{ of: (id) => found.get(id) ?? refused.get(id), touch }}
              onChange={(next) => setEdited(next!)}
            />
          </fieldset>
        </Form>
      </div>
      {checked && (
        <Review
          changes={changesOf(args, checked.args, schema)}
          preview={checked.preview}
          poster={poster}
          onApprove={() => onSubmit(checked.args)}
          onBack={goBack}
        />
      )}
    </>
  );
}
