/** Side effects, one to a row. A row opens to show all that is known of it. */
import { useState } from 'preact/hooks';
import type { ListedEffect } from '../../src/http/types';
import { moment, revealed, words } from '../format';
import { link } from '../route';
import { Arguments, BriefArguments } from '../ui/arguments';
import { Notice } from '../ui/states';
import { Fact, Labels, Value } from '../ui/values';
import type { Report } from '../wording';

type OnUndo = (effect: ListedEffect) => void;

const STATUSES: Record<ListedEffect['status'], Report> = {
  done: { tone: 'good', text: 'Done' },
  unknown: { tone: 'warn', text: 'Not known' },
  undone: { tone: 'plain', text: 'Undone' },
};

export const Incomplete = () => (
  <Notice tone="warn">Some runs could not be read, so side effects may be missing. The server’s log says which.</Notice>
);

export const EffectList = ({ effects, onUndo }: { effects: ListedEffect[]; onUndo?: OnUndo }) => (
  <ul class="side-effects">
    {effects.map((effect) => (
      <Row key={effect.id} effect={effect} onUndo={onUndo} />
    ))}
  </ul>
);

function Row({ effect, onUndo }: { effect: ListedEffect; onUndo?: OnUndo }) {
  const [isOpen, setOpen] = useState(false);
  const { tone, text } = STATUSES[effect.status];
  return (
    <li>
      <details class="call" onToggle={(event) => setOpen(event.currentTarget.open)}>
        <summary>
          <b>{words(effect.tool)}</b>
          <span class="brief">
            <BriefArguments call={effect} args={effect.args} />
          </span>
          <Labels labels={effect.labels} />
          <time class="at" dateTime={effect.time}>
            {moment(effect.time)}
          </time>
          <span class={`pill ${tone}`}>{text}</span>
        </summary>
        {isOpen && (
          <div class="stack">
            <Details effect={effect} />
            {onUndo && effect.canUndo && (
              <div class="buttons">
                <button onClick={() => onUndo(effect)}>Undo this one</button>
              </div>
            )}
          </div>
        )}
      </details>
      {effect.cause && <p class="small text">{revealed(effect.cause)}</p>}
    </li>
  );
}

function Details({ effect }: { effect: ListedEffect }) {
  const facts = {
    Result: effect.result,
    Amount: effect.amount,
    // As a filter or a pause needs them.
    'Tool name': effect.tool,
    'Agent name': effect.agent,
    'Approved by': effect.approvedBy?.join(', '),
    'Edited by': effect.editedBy,
    'Settled by': effect.settledBy,
    'Undone by': effect.undoneBy,
    'Idempotency key': effect.idempotencyKey,
  };
  return (
    <dl class="facts">
      <Fact name="Arguments">
        <Arguments call={effect} args={effect.args} />
      </Fact>
      {Object.entries(facts).map(
        ([name, value]) =>
          value !== undefined && (
            <Fact name={name}>
              <Value value={value} />
            </Fact>
          ),
      )}
      <Fact name="Run">
        <a href={link('runs', effect.runId)}>{revealed(effect.runId)}</a>
      </Fact>
    </dl>
  );
}
