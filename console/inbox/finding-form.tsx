import type { Settlement } from '../../src/client';
import { enteredResult } from '../../src/entered-result';
import type { Closing } from '../../src/http/types';
import { Form, TextField, textOf } from '../ui/form';
import { Fact, Value } from '../ui/values';
import type { Poster } from '../use-post';

interface FindingProps {
  type: Settlement['type'];
  /** What follows from it. */
  consequence: string;
  /** Names the card, so that half-written text is kept for it. */
  draft: string;
  poster: Poster;
  onSubmit: (finding: Settlement) => unknown;
  onClose: () => void;
}

/** Confirms what a person has found out about an unknown outcome, since that cannot be taken back. */
export function FindingForm({ type, consequence, draft, poster, onSubmit, onClose }: FindingProps) {
  const findingIn = (form: HTMLFormElement): Settlement =>
    type === 'happened'
      ? { type, result: enteredResult(textOf(form, 'text')) }
      : { type, reason: textOf(form, 'text') || undefined };
  return (
    <Form poster={poster} submit="Confirm" onSubmit={(form) => onSubmit(findingIn(form))} onClose={onClose}>
      <p>{consequence}</p>
      {type === 'happened' ? (
        <TextField
          name="text"
          draft={`result ${draft}`}
          label="What was the result?"
          hint="Such as a receipt number. The agent is told this. An undo gets it too, so use JSON if the tool returns an object."
          required
        />
      ) : (
        <TextField name="text" draft={`check ${draft}`} label="How did you check? (optional)" maxLength={2_000} />
      )}
    </Form>
  );
}

/** A tool's result often comes as JSON text. It stays text if parsing would change it, as it does a very large number. */
function structured(result: unknown): unknown {
  try {
    const parsed: unknown = typeof result === 'string' && JSON.parse(result);
    return JSON.stringify(parsed) === result && typeof parsed === 'object' ? parsed : result;
  } catch {
    return result;
  }
}

/** The result that came with a finding that a call happened. */
export const FoundResult = ({ of }: { of?: Closing }) =>
  of?.type === 'happened' ? (
    <Fact name="Result">
      <Value value={structured(of.result)} />
    </Fact>
  ) : null;
