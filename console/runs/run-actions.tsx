/** The buttons that cancel, retry and undo a run. Each asks before it acts. */
import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import type { RunEnding, Usage } from '../../src/client';
import type { RunDetails } from '../../src/http/types';
import type { StopReason } from '../../src/protocol';
import { dollars } from '../format';
import { Dialog } from '../ui/dialog';
import { Form, textOf } from '../ui/form';
import { usePost } from '../use-post';

interface ActionProps {
  run: RunDetails;
  onChange: () => void;
}

interface ConfirmedProps extends ActionProps {
  action: 'cancel' | 'retry' | 'undo';
  bodyOf: (form: HTMLFormElement) => object;
  children: ComponentChildren;
}

const WORDS = {
  cancel: { button: 'Cancel run', title: 'Cancel this run?', submit: 'Cancel the run' },
  retry: { button: 'Retry', title: 'Retry this run?', submit: 'Retry the run' },
  undo: { button: 'Undo', title: 'Undo what this run did?', submit: 'Undo the run' },
};

function Confirmed({ run, action, bodyOf, onChange, children }: ConfirmedProps) {
  const [isAsking, setAsking] = useState(false);
  const poster = usePost();
  const { button, title, submit } = WORDS[action];
  const close = () => {
    poster.forgetError();
    setAsking(false);
  };
  async function send(form: HTMLFormElement) {
    if (await poster.send(['runs', run.id, action], bodyOf(form))) close();
    onChange();
  }
  return (
    <>
      <button onClick={() => setAsking(true)}>{button}</button>
      {isAsking && (
        <Dialog title={title} onClose={close}>
          <Form poster={poster} submit={submit} danger={action !== 'retry'} onSubmit={send} onClose={close}>
            {children}
          </Form>
        </Dialog>
      )}
    </>
  );
}

const Check = ({ name, children }: { name: string; children: ComponentChildren }) => (
  <label class="check">
    <input type="checkbox" name={name} /> {children}
  </label>
);

const checked = (name: string) => (form: HTMLFormElement) => ({ [name]: new FormData(form).has(name) });

export const CancelButton = (props: ActionProps) => (
  <Confirmed {...props} action="cancel" bodyOf={checked('undo')}>
    <p>An action that has begun finishes first.</p>
    <Check name="undo">Also undo what it has done, where a tool can</Check>
  </Confirmed>
);

export const UndoButton = ({
  isReliedOn,
  children,
  ...props
}: ActionProps & { isReliedOn: boolean; children: ComponentChildren }) => (
  <Confirmed {...props} action="undo" bodyOf={checked('evenIfReliedOn')}>
    <p>Each of these is reversed, newest first, if its tool has an undo.</p>
    {children}
    {isReliedOn && <Check name="evenIfReliedOn">Also undo what another run was told is done</Check>}
  </Confirmed>
);

interface Limit {
  name: 'modelCalls' | 'toolCalls' | 'tokens' | 'costUsd' | 'duration';
  label: string;
}

const LIMITS: Partial<Record<StopReason, Limit>> = {
  model_calls: { name: 'modelCalls', label: 'New limit of model calls' },
  tool_calls: { name: 'toolCalls', label: 'New limit of tool calls' },
  tokens: { name: 'tokens', label: 'New limit of tokens' },
  cost: { name: 'costUsd', label: 'New limit of cost, in dollars' },
  duration: { name: 'duration', label: 'New limit of working time, in minutes' },
};

/** Why a retry would only end the same way again. */
export function whyRetryIsFutile({ actions }: RunDetails, ending: RunEnding): string | undefined {
  if (ending.reason && LIMITS[ending.reason] && !actions.includes('raise_limit'))
    return 'A retry needs a higher limit, which someone else has to give it.';
  const isFinal = 'code' in ending && ['invalid_input', 'thread_labels', 'thread_moved_on'].includes(ending.code);
  return isFinal || ending.reason === 'side_effects' ? 'A retry would end the same way. Start a new run.' : undefined;
}

export function RetryButton({ ending: { reason, usage }, ...props }: ActionProps & { ending: RunEnding }) {
  const limit = reason && LIMITS[reason];
  const bodyOf = (form: HTMLFormElement) =>
    limit ? { limits: { [limit.name]: Number(textOf(form, 'limit')) * (limit.name === 'duration' ? 60_000 : 1) } } : {};
  return (
    <Confirmed {...props} action="retry" bodyOf={bodyOf}>
      <p>It goes on from its last step. What it has done and not undone is kept.</p>
      {reason === 'budget' && <p>It stops again at once unless its budget has room by now.</p>}
      {limit && <LimitField limit={limit} usage={usage} />}
    </Confirmed>
  );
}

function LimitField({ limit: { name, label }, usage }: { limit: Limit; usage: Usage }) {
  const isMoney = name === 'costUsd';
  const used = name === 'duration' ? 0 : usage[name];
  const spent = isMoney ? dollars(used) : used.toLocaleString('en');
  function problemOf(text: string): string {
    if (!(isMoney ? /^\d{1,9}(\.\d{1,2})?$/ : /^\d{1,9}$/).test(text))
      return isMoney ? 'Type an amount such as 5 or 2.50.' : 'Type a whole number, with digits only.';
    return Number(text) > used ? '' : `Type more than ${spent}.`;
  }
  return (
    <label class="field">
      <span>{label}</span>
      <input
        name="limit"
        inputMode={isMoney ? 'decimal' : 'numeric'}
        autocomplete="off"
        required
        onInput={({ currentTarget: input }) => input.setCustomValidity(problemOf(input.value.trim()))}
      />
      <small class="hint">
        This is the new total, so it includes {used ? `the ${spent}` : 'what was'} used so far.
      </small>
    </label>
  );
}
