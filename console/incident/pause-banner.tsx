/** Says on every page what is paused, and lifts a pause. */
import { useState } from 'preact/hooks';
import type { ListedPause, Me, Page, Unpaused } from '../../src/http/types';
import { get } from '../api';
import { count, moment, revealed } from '../format';
import { useHealth } from '../health';
import { Dialog } from '../ui/dialog';
import { Form, TextField, textOf } from '../ui/form';
import { Icon } from '../ui/icon';
import { Notice, Result } from '../ui/states';
import { type Loaded, useData } from '../use-data';
import { usePost } from '../use-post';
import { scopeWords } from './scope';

const REFRESH_MS = 5_000;

export const usePauses = (me?: Me): Loaded<Page<ListedPause>> =>
  useData(me?.actions.includes('read') ? 'pauses' : false, () => get<Page<ListedPause>>(['pauses']), REFRESH_MS);

const heldWords = (held: number) => (held === 0 ? 'No call is held' : `${count(held, 'call')} held`);

export function PauseBanner({ pauses }: { pauses: Loaded<Page<ListedPause>> }) {
  // The dialog outlasts its pause, to say what became of it.
  const [lifting, setLifting] = useState<ListedPause>();
  const { trouble } = useHealth();
  const items = pauses.data?.items ?? [];
  return (
    <>
      <section class="pauses warn" aria-label="Pauses" aria-live="polite">
        {items.map((pause) => (
          <div key={pause.id}>
            <Icon name="pause" />
            <div>
              <b>Paused: {scopeWords(pause)}</b>
              {pause.reason && <p class="text">{revealed(pause.reason)}</p>}
              <p class="small">
                {pause.by ? `By ${revealed(pause.by)}, since` : 'Since'}{' '}
                <time dateTime={pause.at}>{moment(pause.at)}</time>. {heldWords(pause.held)}.
                {!pause.canUnpause && ' Someone else has to unpause it.'}
              </p>
            </div>
            {pause.canUnpause && <button onClick={() => setLifting(pause)}>Unpause</button>}
          </div>
        ))}
        {pauses.error && !trouble && (
          <div>
            <Icon name="warning" />
            <p>It is not known what is paused now. {pauses.error.message}</p>
          </div>
        )}
      </section>
      {lifting && (
        <UnpauseDialog
          pause={items.find(({ id }) => id === lifting.id) ?? lifting}
          onChange={pauses.reload}
          onClose={() => setLifting(undefined)}
        />
      )}
    </>
  );
}

function UnpauseDialog(props: { pause: ListedPause; onChange: () => void; onClose: () => void }) {
  const { pause, onChange, onClose } = props;
  const poster = usePost();
  const [choice, setChoice] = useState<'run' | 'reject'>();
  const [unpaused, setUnpaused] = useState<Unpaused>();
  async function unpause(form: HTMLFormElement) {
    const reason = (choice === 'reject' && textOf(form, 'reason')) || undefined;
    const answer = await poster.send<Unpaused>(['pauses', pause.id, 'unpause'], { held: choice, reason });
    if (answer) setUnpaused(answer);
    onChange();
  }
  const option = (value: typeof choice, text: string) => (
    <label class="check">
      <input type="radio" name="held" required onChange={() => setChoice(value)} /> {text}
    </label>
  );
  return (
    <Dialog title="Unpause" onClose={onClose}>
      {unpaused ? (
        <Result onClose={onClose}>
          <Notice tone="good">
            Unpaused {scopeWords(pause)}. The calls that it held {choice === 'reject' ? 'are rejected' : 'go on'}.
          </Notice>
          {unpaused.remaining.map((other) => (
            <Notice tone="warn">Still paused: {scopeWords(other)}.</Notice>
          ))}
        </Result>
      ) : (
        <Form poster={poster} submit="Unpause now" onSubmit={unpause} onClose={onClose}>
          <p>
            This lifts the pause of {scopeWords(pause)}. {heldWords(pause.held)}.
          </p>
          <fieldset>
            <legend>What should happen to held calls?</legend>
            {option('reject', 'Reject them. They may be the bad ones.')}
            {option('run', 'Run them as they are.')}
          </fieldset>
          {choice === 'reject' && (
            <TextField
              name="reason"
              label="What should the agent be told?"
              hint="Optional. It may pass this on to the customer."
              maxLength={500}
            />
          )}
        </Form>
      )}
    </Dialog>
  );
}
