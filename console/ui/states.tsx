/** What stands in for content that is loading, missing or failed. */
import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { useHealth } from '../health';
import type { Loaded } from '../use-data';
import { Icon, type IconName } from './icon';

export type Tone = 'good' | 'warn' | 'bad' | 'info' | 'plain';

export const ICONS: Record<Tone, IconName> = {
  good: 'check',
  warn: 'warning',
  bad: 'warning',
  info: 'info',
  plain: 'info',
};

export const Notice = ({ tone, children }: { tone: Tone; children: ComponentChildren }) => (
  <div class={`notice ${tone}`} role={tone === 'bad' ? 'alert' : undefined}>
    <Icon name={ICONS[tone]} />
    <div class="text">{children}</div>
  </div>
);

export const ErrorNotice = ({ error }: { error?: Error }) =>
  error ? <Notice tone="bad">{error.message}</Notice> : null;

export const Empty = (props: { icon: IconName; title: string; children?: ComponentChildren }) => (
  <div class="empty">
    <Icon name={props.icon} />
    <h2>{props.title}</h2>
    {props.children}
  </div>
);

export const Loading = () => (
  <div class="loading" role="status">
    <span class="unseen">Loading</span>
    <div />
    <div />
    <div />
  </div>
);

/** It floats over the page, so that it is seen wherever the page is scrolled to, and moves no button. */
export const OutOfDate = ({ error }: { error: Error }) => (
  <div class="floating">
    <Notice tone="bad">What you see may be out of date. {error.message}</Notice>
  </div>
);

/** Shows data once it is there. Data that could not be refreshed stays, with a warning unless the frame has one. */
export function Await<Data>(props: { loaded: Loaded<Data>; children: (data: Data) => ComponentChildren }) {
  const { trouble } = useHealth();
  const { data, error = trouble, reload } = props.loaded;
  if (data !== undefined) {
    return (
      <>
        {error && !trouble && <OutOfDate error={error} />}
        {props.children(data)}
      </>
    );
  }
  if (!error) return <Loading />;
  return (
    <Empty icon="warning" title="This could not be loaded">
      <p role="alert">{error.message}</p>
      <button onClick={reload}>Try again</button>
    </Empty>
  );
}

/** Takes the place of a dialog's form, and so takes the focus that the form had. */
export function Result({ onClose, children }: { onClose: () => void; children: ComponentChildren }) {
  const ref = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => ref.current!.focus(), []);
  return (
    <div ref={ref} class="stack" role="status" tabIndex={-1}>
      {children}
      <div class="buttons">
        <button onClick={onClose}>Done</button>
      </div>
    </div>
  );
}
