/** What an ended run has left behind, and the buttons that undo and retry it. */
import type { Aftermath, RunDetails } from '../../src/http/types';
import { get } from '../api';
import { words } from '../format';
import { link } from '../route';
import { Arguments } from '../ui/arguments';
import { Await, Notice } from '../ui/states';
import { useData } from '../use-data';
import type { Conversation, Reversal } from './conversation';
import { RetryButton, UndoButton, whyRetryIsFutile } from './run-actions';

interface AftermathProps {
  run: RunDetails;
  conversation: Conversation;
  onChange: () => void;
}

interface Effect {
  runId: string;
  callId: string;
  tool: string;
  args: unknown;
  reversal?: Reversal;
}

const NO_RETRY: Record<string, string> = {
  terminated: 'It cannot be retried, because it was terminated. Start a new run.',
  thread_moved_on: 'It cannot be retried, because its conversation has gone on without it.',
  unreadable: 'It cannot be retried, because its history cannot be read.',
};

export function AftermathCard(props: AftermathProps) {
  const { id } = props.run;
  const loaded = useData(id, () => get<Aftermath>(['runs', id, 'aftermath']));
  return <Await loaded={loaded}>{(aftermath) => <Account {...props} aftermath={aftermath} />}</Await>;
}

function Account({ run, conversation, aftermath, onChange }: AftermathProps & { aftermath: Aftermath }) {
  const { whyNoRetry, canUndo } = aftermath;
  // A sub-agent's own history does not show what its caller has undone since.
  if (whyNoRetry === 'sub_agent') {
    return (
      <Notice tone="info">
        What it did may have been undone since. <a href={link('runs', run.parentId!)}>The run that called it</a> says
        what stands.
      </Notice>
    );
  }
  const { stands, notUndone, unknown, undone } = sorted(aftermath, conversation);
  const left = [...stands, ...notUndone];
  const isEmpty = left.length + unknown.length + undone.length === 0;
  const ending = conversation.endings.at(-1)!;
  if (isEmpty && ending.status === 'completed') return null;
  const futility = whyNoRetry ? NO_RETRY[whyNoRetry] : whyRetryIsFutile(run, ending);
  const mayRetry = run.actions.includes('retry');
  return (
    <section class="card stack" aria-label="What this run changed">
      <h2>What this run changed</h2>
      {isEmpty && <p>Nothing.</p>}
      <Effects title="Could not be undone, and still stands" effects={notUndone} />
      <Effects title="Not known whether it stands" effects={unknown} />
      <Effects title="Still stands" effects={stands} />
      <Effects title="Undone" effects={undone} />
      {mayRetry && futility && <p class="muted">{futility}</p>}
      <div class="buttons">
        {mayRetry && !whyNoRetry && !futility && <RetryButton run={run} ending={ending} onChange={onChange} />}
        {canUndo && left.length > 0 && run.actions.includes('undo') && (
          <UndoButton run={run} isReliedOn={left.some(({ reversal }) => reversal?.isReliedOn)} onChange={onChange}>
            <Effects title="What stands" effects={left} />
          </UndoButton>
        )}
      </div>
    </section>
  );
}

/** The server knows what stands, also after a settlement. The events know what was undone, and why the rest was not. */
function sorted({ effects }: Aftermath, conversation: Conversation) {
  const standing = effects
    .map((effect) => ({
      ...effect,
      call: conversation.callOf(effect),
      reversal: conversation.callOf(effect)?.reversal,
    }))
    .filter(({ isFile, reversal }) => !(isFile && reversal?.status === 'undone'));
  const standingCalls = new Set(standing.map(({ call }) => call));
  const done = standing.filter(({ status }) => status === 'done');
  return {
    stands: done.filter(({ reversal }) => reversal?.status !== 'notUndone').map(withoutCause),
    notUndone: done.filter(({ reversal }) => reversal?.status === 'notUndone'),
    unknown: standing.filter(({ status }) => status === 'unknown'),
    undone: conversation.entries
      .filter((entry) => entry.type === 'call')
      .filter(
        (call) =>
          call.reversal &&
          !standingCalls.has(call) &&
          (call.reversal.status === 'undone' || call.result?.status === 'done'),
      )
      .map(withoutCause),
  };
}

const withoutCause = (effect: Effect): Effect => ({ ...effect, reversal: undefined });

const Effects = ({ title, effects }: { title: string; effects: Effect[] }) =>
  effects.length === 0 ? null : (
    <div class="field">
      <h3>{title}</h3>
      <ul class="effects" aria-label={title}>
        {effects.map(({ args, reversal, ...call }) => (
          <li key={`${call.runId} ${call.callId}`}>
            <b>{words(call.tool)}</b>
            <Arguments call={call} args={args} />
            {reversal?.cause && <Notice tone="warn">{reversal.cause}</Notice>}
          </li>
        ))}
      </ul>
    </div>
  );
