import { useLayoutEffect, useRef } from 'preact/hooks';
import { revealed } from '../format';
import { ErrorNotice } from '../ui/states';
import { SteadyButton } from '../ui/steady-button';
import { Preview, Value } from '../ui/values';
import type { Poster } from '../use-post';
import type { Change } from './changes';

interface ReviewProps {
  changes: Change[];
  preview?: string;
  poster: Poster;
  onApprove: () => unknown;
  onBack: () => void;
}

/** An edit's second step. The focus goes to the text and not to a button, so that one more Enter approves nothing. */
export function Review({ changes, preview, poster, onApprove, onBack }: ReviewProps) {
  const ref = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => ref.current!.focus(), []);
  return (
    <div
      ref={ref}
      class="stack review"
      role="group"
      aria-label="Check your changes"
      tabIndex={-1}
      onKeyDown={({ key }) => key === 'Escape' && onBack()}
    >
      <h3>Check your changes</h3>
      {changes.map(({ label, schema, before, after }) => (
        <div>
          <b>{revealed(label)}</b>
          <dl class="facts">
            <dt>Was</dt>
            <dd class="muted">
              <Value value={before} schema={schema} />
            </dd>
            <dt>Now</dt>
            <dd>
              <Value value={after} schema={schema} />
            </dd>
          </dl>
        </div>
      ))}
      {preview && <Preview text={preview} />}
      <ErrorNotice error={poster.error} />
      <div class="buttons">
        <SteadyButton class="primary" busy={poster.busy} onClick={onApprove}>
          Approve with changes
        </SteadyButton>
        <button onClick={onBack}>Go back</button>
      </div>
    </div>
  );
}
