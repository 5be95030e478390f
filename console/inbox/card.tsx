/** What all cards share: a head, what is asked, and a foot where it is answered. */
import type { ComponentChildren } from 'preact';
import { useEffect, useId, useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import type { InboxItem, Me } from '../../src/http/types';
import { revealed } from '../format';
import { link } from '../route';
import { Notice } from '../ui/states';
import { Ago, TimeLeft } from '../ui/time';
import { Fact, Labels } from '../ui/values';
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

export const tooLate = ({ text }: Report): Report => ({
  tone: 'warn',
  text: `This was already closed, so your answer changed nothing. ${text}`,
});

export function Card({ item, kind, title, href, until, finished, progress, answer, children }: CardProps) {
  const id = useId();
  const runPage = link('runs', item.runId);
  const report = finished ?? progress;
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
      class={finished ? 'card item finished' : 'card item'}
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
        <div ref={foot} class="answer" tabIndex={-1}>
          <div role="status" class={report ? undefined : 'unseen'}>
            {report && <Notice tone={report.tone}>{report.text}</Notice>}
          </div>
          {!finished && answer}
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
