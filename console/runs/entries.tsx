/** Draws the entries of a conversation. */
import { useState } from 'preact/hooks';
import type { RunEnding } from '../../src/client';
import { count, dollars, joined, words } from '../format';
import { link } from '../route';
import { Arguments, BriefArguments } from '../ui/arguments';
import { Files } from '../ui/files';
import { Icon } from '../ui/icon';
import { Notice, ICONS } from '../ui/states';
import { Block, Preview, Value } from '../ui/values';
import { endingReport, type Report } from '../wording';
import type { Entry, EntryOf, Result, Reversal } from './conversation';

interface EntryProps<Type extends Entry['type'] = Entry['type']> {
  entry: EntryOf<Type>;
  /** The run whose page this is. Entries of any other are a sub-agent's. */
  runId: string;
  /** Absent if the user may not see what the model saw. */
  onInspect?: (step: EntryOf<'step'>) => void;
}

export function EntryView({ entry, ...rest }: EntryProps) {
  switch (entry.type) {
    case 'person':
      return (
        <>
          <div class="byline from-person">
            {entry.isTask && entry.runId !== rest.runId && (
              <a href={link('runs', entry.runId)}>Handed to {words(entry.agent)}</a>
            )}
            {entry.by && <b>{entry.by}</b>}
            <When at={entry.at} />
          </div>
          <div class="bubble from-person">
            <p class="text">{entry.text}</p>
            <Files {...entry} />
          </div>
          {entry.isUnread && <p class="byline from-person">The run ended before the agent read this.</p>}
        </>
      );
    case 'step':
      return <Step entry={entry} {...rest} />;
    case 'question':
      return <p class="bubble text">{entry.text}</p>;
    case 'call':
      return <Call entry={entry} />;
    case 'note':
      return (
        <p class={`note ${entry.tone}`}>
          <Icon name={ICONS[entry.tone]} />
          <span>
            {entry.text} <When at={entry.at} />
          </span>
        </p>
      );
    case 'end':
      return <Ending ending={entry.ending} at={entry.at} />;
  }
}

/** To the second, and with the date unless that is today. */
function When({ at }: { at: string }) {
  const date = new Date(at);
  const dateStyle = date.toDateString() === new Date().toDateString() ? undefined : 'medium';
  return (
    <time class="at" dateTime={at}>
      {date.toLocaleString('en', { dateStyle, timeStyle: 'medium' })}
    </time>
  );
}

function Step({ entry, onInspect }: EntryProps<'step'>) {
  const { agent, step, text, reply, retryAfter } = entry;
  const isSummary = reply?.purpose === 'summary';
  const spent = reply?.usage?.costUsd;
  return (
    <>
      <div class="byline">
        <b>{words(agent)}</b>
        {joined(`Step ${step}`, isSummary && 'a summary for itself', spent !== undefined && dollars(spent))}
        {!reply && <span class="working" role="img" aria-label="Working" />}
        {reply && onInspect && (
          <button class="quiet" onClick={() => onInspect(entry)}>
            What the model saw
          </button>
        )}
      </div>
      {text.trim() && !isSummary && <p class="bubble text">{text.trim()}</p>}
      {retryAfter && <Notice tone="warn">The model is being asked again. {retryAfter}</Notice>}
      {reply?.problem && <Notice tone="warn">This reply could not be used. {reply.problem.message}</Notice>}
    </>
  );
}

const PHASES: Record<EntryOf<'call'>['phase'], Report> = {
  asked: { tone: 'plain', text: 'Not started' },
  paused: { tone: 'warn', text: 'Paused' },
  held: { tone: 'warn', text: 'Needs approval' },
  running: { tone: 'info', text: 'Running' },
};

function resultReport({ status, kind, via }: Result): Report {
  if (status === 'unknown') return { tone: 'warn', text: 'Outcome unknown' };
  if (status === 'done') return { tone: 'good', text: via === 'key' || via === 'person' ? 'Done before' : 'Done' };
  if (kind === 'rejected' || kind === 'not_run') return { tone: 'plain', text: words(kind) };
  return { tone: 'bad', text: 'Failed' };
}

const REVERSALS: Record<Reversal['status'], Report> = {
  undone: { tone: 'plain', text: 'Undone' },
  notUndone: { tone: 'warn', text: 'Not undone' },
  unknown: { tone: 'warn', text: 'May still stand' },
};

function callReport({ undo, phase, result, reversal }: EntryOf<'call'>): Report {
  if (!result) return PHASES[phase];
  if (undo && result.status === 'done') return { tone: 'good', text: 'Reversed' };
  return reversal && (result.status === 'done' || reversal.status === 'undone')
    ? REVERSALS[reversal.status]
    : resultReport(result);
}

/** A tool's result is text, which is often JSON. That is shown as fields, unless parsing would round a number. */
function Content({ text }: { text: string }) {
  try {
    const value: unknown = JSON.parse(text);
    if (JSON.stringify(value) === text) return <Value value={{ result: value }} />;
  } catch {
    // It is plain text.
  }
  return /^@@ /m.test(text) ? <Preview text={text} /> : <Block text={text} />;
}

function Call({ entry }: Pick<EntryProps<'call'>, 'entry'>) {
  const { runId, at, tool, args, undo, result } = entry;
  const [isOpen, setOpen] = useState(false);
  const { tone, text } = callReport(entry);
  return (
    <>
      <details class="call" onToggle={(event) => setOpen(event.currentTarget.open)}>
        <summary>
          <b>{joined(undo && 'Undo', words(tool))}</b>
          <span class="brief">
            <BriefArguments call={entry} args={args} />
          </span>
          <When at={at} />
          <span class={`pill ${tone}`}>{text}</span>
        </summary>
        {isOpen && (
          <div class="stack">
            <Arguments call={entry} args={args} />
            {result?.content && <Content text={result.content} />}
            {result?.ms !== undefined && (
              <p class="hint">
                {joined(
                  `${(result.ms / 1_000).toFixed(1)} s`,
                  result.attempts > 1 && count(result.attempts, 'attempt'),
                )}
              </p>
            )}
          </div>
        )}
      </details>
      <Files runId={runId} files={result?.files} />
    </>
  );
}

function Ending({ ending, at }: { ending: RunEnding; at: string }) {
  const { tone, text } = endingReport(ending);
  return (
    <>
      {typeof ending.output === 'object' && (
        <div class="bubble">
          <Value value={ending.output} />
        </div>
      )}
      <Notice tone={tone === 'good' && ending.unknownOutcomes.length > 0 ? 'warn' : tone}>
        <span>{text}</span> <When at={at} />
      </Notice>
    </>
  );
}
