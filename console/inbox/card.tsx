/** What all cards share: a head, what is asked, and a foot where it is answered. */
import type { ComponentChildren } from 'preact';
import { useEffect, useId, useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import type { InboxItem, Me } from '../../src/http/types';
import { revealed } from '../format';
import { link } from '../route';
import { Notice } from '../ui/states';
import { Ago, TimeLeft } from '../ui/time';
import { Fact, Labels } from '../ui/values';
import { type Poster, refusalOf } from '../use-post';
import type { Report } from '../wording';

export interface ItemProps<Type extends InboxItem['type'] = InboxItem['type']> {
  item: Extract<InboxItem, { type: Type }>;
  me: Me;
  /** It is no longer listed as waiting. */
  gone?: boolean;
  /** The user has answered it. */
  onChange: () => void;
}

interface CardProps {
  item: InboxItem;
  kind: Report;
  title: string;
  /** The card's own page. */
  href: string;
  until?: string;
  /** What sends its answers. The card says when one is queued, came too late or was refused. */
  poster: Poster;
  /** The user's latest answer that counted. What they typed before it is not lost, so it is not shown again. */
  taken?: object;
  /** How it ended. It takes the place of `answer`. */
  finished?: Report;
  /** What came of an answer that left it open. */
  progress?: Report;
  answer: ComponentChildren;
  children: ComponentChildren;
}

export const GONE: Report = { tone: 'plain', text: 'This no longer waits for an answer.' };

export const queued = (what: string): Report => ({
  tone: 'warn',
  text: `Your ${what} is saved, but has not been checked yet: no worker has answered. You need not send it again.`,
});

const LATE = ['not_pending', 'ended', 'already_settled'];

/** A card stays open while its answer is on its way, since only the verdict tells whether that answer closed it. */
function endingOf(poster: Poster, ending?: Report): Report | undefined {
  if (poster.busy) return undefined;
  const refusal = refusalOf(poster);
  if (refusal && LATE.includes(refusal.code))
    return { tone: 'warn', text: `This was already closed, so your answer changed nothing. ${ending?.text ?? ''}` };
  if (refusal && ending) return { tone: 'warn', text: `Your answer was refused: ${refusal.message}\n${ending.text}` };
  return ending;
}

export function Card({ item, kind, title, href, until, poster, taken, answer, children, ...reports }: CardProps) {
  const finished = endingOf(poster, reports.finished);
  // The text of each field, by its label. It outlasts the form.
  const typed = useMemo(() => new Map<string, string>(), [taken]);
  function noteTyped({ target }: Event) {
    const { type, labels, value } = target as HTMLInputElement;
    if (/^(text|number)/.test(type)) typed.set(labels?.[0]?.textContent ?? 'Text', value);
  }
  const unsent = finished ? [...typed].filter(([, text]) => text.trim()) : [];
  const isMissed = unsent.length > 0 || poster.error;
  const id = useId();
  const runPage = link('runs', item.runId);
  const report = finished ?? (poster.isQueued ? queued('answer') : reports.progress);
  const foot = useRef<HTMLDivElement>(null);
  // A button or a form that goes away would drop the focus to the top of the page.
  const hadFocus = foot.current?.contains(document.activeElement);
  useLayoutEffect(() => {
    if (hadFocus && !foot.current!.contains(document.activeElement)) foot.current!.focus({ preventScroll: true });
  });
  // A card that someone else closes keeps its height, so that no other card's button moves under the pointer.
  const card = useRef<HTMLElement>(null);
  const minHeight = useMemo(
    () => (finished && !hadFocus ? (card.current?.getBoundingClientRect().height ?? 0) : 0),
    [!finished],
  );
  return (
    <article
      ref={card}
      style={{ minHeight: `${minHeight}px` }}
      class={finished ? `card item finished${isMissed ? ' missed' : ''}` : 'card item'}
      aria-labelledby={id}
    >
      <header>
        <span class={`pill ${finished ? 'plain' : kind.tone}`}>{kind.text}</span>
        <Ago at={item.since} />
        {until && <TimeLeft until={until} />}
      </header>
      <h2 id={id}>{title}</h2>
      {children}
      <footer>
        <div ref={foot} class="answer" tabIndex={-1} onInput={noteTyped}>
          <div role="status" class={report ? undefined : 'unseen'}>
            {report && <Notice tone={report.tone}>{report.text}</Notice>}
          </div>
          {!finished && answer}
          {unsent.length > 0 && (
            <section aria-label="What you typed">
              <p class="hint">What you typed:</p>
              <dl class="facts">
                {unsent.map(([label, text]) => (
                  <Fact name={label}>
                    <span class="text">{text}</span>
                  </Fact>
                ))}
              </dl>
            </section>
          )}
        </div>
        <div class="links">
          {location.hash !== runPage && <a href={runPage}>Open the run</a>}
          <CopyLink href={href} />
        </div>
      </footer>
    </article>
  );
}

/** For whom the agent works, and on what. */
export const Origin = ({ item: { labels = {}, task } }: { item: InboxItem }) => (
  <>
    {Object.keys(labels).length > 0 && (
      <Fact name="For">
        <Labels labels={labels} />
      </Fact>
    )}
    {task && <Fact name="Its task">{revealed(task)}</Fact>}
  </>
);

export const NotAllowed = () => <p class="muted">You can read this, but someone else has to answer it.</p>;

/** A page that is not served over HTTPS has no clipboard, and then this is a plain link. */
function CopyLink({ href }: { href: string }) {
  const [copied, setCopied] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setCopied(false), 2_000);
    return () => clearTimeout(timer);
  }, [copied]);
  if (!isSecureContext) return <a href={href}>Link</a>;
  const copy = () =>
    navigator.clipboard.writeText(location.origin + location.pathname + href).then(
      () => setCopied(true),
      () => location.assign(href),
    );
  return (
    <button class="quiet" onClick={() => void copy()}>
      {copied ? 'Copied' : 'Copy link'}
    </button>
  );
}
