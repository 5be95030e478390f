/** Pauses side effects, and says which had already begun. */
import { useState } from 'preact/hooks';
import type { Me, Paused } from '../../src/http/types';
import { count, words } from '../format';
import { link } from '../route';
import { AgentField } from '../runs/new-run';
import { Dialog } from '../ui/dialog';
import { LabelField, tidyLabel } from '../ui/filters';
import { Form, TextField, textOf } from '../ui/form';
import { Icon } from '../ui/icon';
import { Notice, Result } from '../ui/states';
import { Labels } from '../ui/values';
import { usePost } from '../use-post';
import { agentsOf, scopeWords, ToolField } from './scope';

interface PauseProps {
  me: Me;
  onChange: () => void;
}

export function PauseButton(props: PauseProps) {
  const [isAsking, setAsking] = useState(false);
  return (
    <>
      <button class="pause" onClick={() => setAsking(true)}>
        <Icon name="pause" /> Pause
      </button>
      {isAsking && <PauseDialog {...props} onClose={() => setAsking(false)} />}
    </>
  );
}

function PauseDialog({ me, onChange, onClose }: PauseProps & { onClose: () => void }) {
  const poster = usePost();
  const [paused, setPaused] = useState<Paused>();
  const agents = agentsOf(me);
  async function pause(form: HTMLFormElement) {
    const [tool, agent, reason] = ['tool', 'agent', 'reason'].map((name) => textOf(form, name) || undefined);
    const label = tidyLabel(textOf(form, 'label'));
    // Whatever was typed is sent: a label that is left out would widen the pause.
    const [name, ...value] = label.split('=');
    const labels = label ? { [name!]: value.join('=') } : undefined;
    const answer = await poster.send<Paused>(['pauses'], { tool, agent, labels, reason });
    if (answer) setPaused(answer);
    onChange();
  }
  return (
    <Dialog title="Pause side effects" onClose={onClose}>
      {paused ? (
        <InFlight {...paused} onClose={onClose} />
      ) : (
        <Form poster={poster} submit="Pause now" danger onSubmit={pause} onClose={onClose}>
          <p>
            Matching calls wait until someone unpauses them, even approved ones. An empty field matches all. Reads and
            undos go on.
          </p>
          {me.labels !== 'all' && (
            <p>
              It holds only for runs with <Labels labels={me.labels} />
            </p>
          )}
          <p class="hint">Type names exactly as in the code, such as send_mail. A wrong name holds nothing.</p>
          <ToolField />
          <AgentField agents={agents} required={agents.length > 0} />
          <LabelField />
          <TextField
            name="reason"
            label="Why?"
            hint="Everyone whose runs it can hold sees this in the console."
            maxLength={500}
            required
          />
          {poster.busy && <p role="status">Pausing. It takes a few seconds until every worker knows.</p>}
        </Form>
      )}
    </Dialog>
  );
}

const InFlight = ({ pause, inFlight, inFlightIsComplete, onClose }: Paused & { onClose: () => void }) => (
  <Result onClose={onClose}>
    <Notice tone="good">Paused {scopeWords(pause)}.</Notice>
    {!inFlightIsComplete && (
      <Notice tone="warn">Not all runs could be checked for calls that had already begun.</Notice>
    )}
    {inFlightIsComplete && inFlight.length === 0 && <p>No such call is under way.</p>}
    {inFlight.length > 0 && <p>{count(inFlight.length, 'call')} had already begun, and may still go through:</p>}
    {inFlight.length > 0 && (
      <ul class="effects">
        {inFlight.map(({ runId, tool, labels }) => (
          <li>
            <a href={link('runs', runId)} onClick={onClose}>
              {words(tool)}, in the run {runId}
            </a>
            <Labels labels={labels} />
          </li>
        ))}
      </ul>
    )}
  </Result>
);
