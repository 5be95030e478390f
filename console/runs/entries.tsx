/** Draws the entries of a conversation. */
import { useState } from 'preact/hooks';
import type { RunEnding } from '../../src/client';
import { asText, clip, isObject } from '../../src/text';
import { count, dollars, joined, moment, words } from '../format';
import { link } from '../route';
import { Files } from '../ui/files';
import { Icon } from '../ui/icon';
import { Notice, ICONS } from '../ui/states';
import { Block, Value } from '../ui/values';
import { endingReport, type Report } from '../wording';
import type { Entry, EntryOf, Result } from './conversation';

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
            {entry.runId !== rest.runId && <a href={link('runs', entry.runId)}>Handed to {words(entry.agent)}</a>}
            <time dateTime={entry.at}>{moment(entry.at)}</time>
          </div>
          <div class="bubble from-person">
            <p class="text">{entry.text}</p>
            <Files {...entry} />
          </div>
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
          <span>{entry.text}</span>
        </p>
      );
    case 'end':
      return <Ending ending={entry.ending} />;
  }
}

function Step({ entry, onInspect }: EntryProps<'step'>) {
  const { agent, step, text, reply } = entry;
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
      {reply?.problem && <Notice tone="warn">This reply could not be used. {reply.problem.message}</Notice>}
    </>
  );
}

const PHASES: Record<EntryOf<'call'>['phase'], Report> = {
  asked: { tone: 'plain', text: 'Not started' },
  held: { tone: 'warn', text: 'Needs approval' },
  running: { tone: 'info', text: 'Running' },
};

function resultReport({ status, kind, via }: Result): Report {
  if (status === 'unknown') return { tone: 'warn', text: 'Outcome unknown' };
  if (status === 'done') return { tone: 'good', text: via === 'key' || via === 'person' ? 'Done before' : 'Done' };
  if (kind === 'rejected' || kind === 'not_run') return { tone: 'plain', text: words(kind) };
  return { tone: 'bad', text: 'Failed' };
}

function Call({ entry: { runId, tool, args, undo, phase, result } }: Pick<EntryProps<'call'>, 'entry'>) {
  const [isOpen, setOpen] = useState(false);
  const { tone, text } = result ? resultReport(result) : PHASES[phase];
  const brief = (isObject(args) ? Object.values(args) : [args]).map((value) => clip(asText(value), 100)).join(', ');
  return (
    <>
      <details class="call" onToggle={(event) => setOpen(event.currentTarget.open)}>
        <summary>
          <b>{joined(undo && 'Undo', words(tool))}</b>
          <span class="brief">{brief}</span>
          <span class={`pill ${tone}`}>{text}</span>
        </summary>
        {isOpen && (
          <div class="stack">
            <Value value={args} />
            {result?.content && <Block text={result.content} />}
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

function Ending({ ending }: { ending: RunEnding }) {
  const { tone, text } = endingReport(ending);
  const undo = 'undo' in ending ? ending.undo : undefined;
  const lists = {
    Undone: undo?.undone,
    'Not undone': undo?.notUndone,
    'Unknown whether it stands': undo?.unknown,
    'Outcome unknown when the run ended': ending.unknownOutcomes,
  };
  return (
    <>
      {typeof ending.output === 'object' && (
        <div class="bubble">
          <Value value={ending.output} />
        </div>
      )}
      <Notice tone={tone === 'good' && ending.unknownOutcomes.length > 0 ? 'warn' : tone}>
        {text}
        {Object.entries(lists).map(
          ([name, calls]) =>
            Boolean(calls?.length) && `\n${name}: ${calls!.map(({ tool }) => words(tool)).join(', ')}.`,
        )}
      </Notice>
    </>
  );
}
