import type { ComponentChildren } from 'preact';
import { useId, useLayoutEffect, useRef } from 'preact/hooks';
import { useDraft } from '../use-draft';
import { isBlank } from '../../src/text';
import type { Poster } from '../use-post';
import { ErrorNotice } from './states';
import { SteadyButton } from './steady-button';

interface FormProps {
  poster: Pick<Poster, 'busy' | 'error'>;
  /** The words on the button. */
  submit: string;
  danger?: boolean;
  /** The form checks its own fields. */
  noValidate?: boolean;
  onSubmit: (form: HTMLFormElement) => unknown;
  /** A form that can be closed was just opened, so it takes the focus. */
  onClose?: () => void;
  children?: ComponentChildren;
}

/** A browser takes spaces for an answer. */
function isFilledIn(form: HTMLFormElement): boolean {
  for (const field of form.querySelectorAll('textarea')) if (isBlank(field.value)) field.value = '';
  return form.reportValidity();
}

export function Form({ poster, submit, danger, noValidate, onSubmit, onClose, children }: FormProps) {
  const ref = useRef<HTMLFormElement>(null);
  useLayoutEffect(() => {
    if (onClose) ref.current!.querySelector<HTMLElement>('input, select, textarea, [type=button]')?.focus();
  }, []);
  return (
    <form
      ref={ref}
      class="stack"
      noValidate={noValidate}
      onSubmit={(event) => {
        event.preventDefault();
        if (noValidate || isFilledIn(event.currentTarget)) onSubmit(event.currentTarget);
      }}
      onKeyDown={(event) => {
        if (event.key === 'Escape') onClose?.();
        if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) event.currentTarget.requestSubmit();
      }}
    >
      {children}
      <ErrorNotice error={poster.error} />
      <div class="buttons">
        {onClose ? (
          <SteadyButton class={danger ? 'danger' : 'primary'} busy={poster.busy}>
            {submit}
          </SteadyButton>
        ) : (
          <button class="primary" aria-disabled={poster.busy}>
            {submit}
          </button>
        )}
        {onClose && (
          <button type="button" onClick={onClose}>
            Go back
          </button>
        )}
      </div>
    </form>
  );
}

interface TextFieldProps {
  name: string;
  label: string;
  hint?: string;
  required?: boolean;
  maxLength?: number;
  /** Names the text, so that it is kept while the reader is on another page. */
  draft?: string;
}

export function TextField({ label, hint, draft, ...rest }: TextFieldProps) {
  const id = useId();
  const ref = useDraft(draft);
  return (
    <div class="field">
      <label for={id}>{label}</label>
      <textarea ref={ref} id={id} rows={2} aria-describedby={hint && `${id}-hint`} {...rest} />
      {hint && (
        <p id={`${id}-hint`} class="hint">
          {hint}
        </p>
      )}
    </div>
  );
}

/** What was typed into the field of that name. */
export const textOf = (form: HTMLFormElement, name: string): string =>
  (form.elements.namedItem(name) as HTMLInputElement).value.trim();
