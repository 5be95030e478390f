import type { ComponentChildren } from 'preact';
import { useEffect } from 'preact/hooks';

interface PageProps {
  title: string;
  /** A line under the title. */
  lead?: ComponentChildren;
  actions?: ComponentChildren;
  back?: { href: string; label: string };
  narrow?: boolean;
  children: ComponentChildren;
}

export function Page({ title, lead, actions, back, narrow, children }: PageProps) {
  useEffect(() => void (document.title = `${title} · Holdfast`), [title]);
  return (
    <div class={narrow ? 'page narrow' : 'page'}>
      {back && (
        <a class="back" href={back.href}>
          <span aria-hidden="true">←</span> {back.label}
        </a>
      )}
      <div class="page-head">
        <div>
          <h1>{title}</h1>
          {lead && <div class="lead">{lead}</div>}
        </div>
        <div class="buttons">{actions}</div>
      </div>
      {children}
    </div>
  );
}
