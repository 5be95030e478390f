import { useLayoutEffect, useRef } from 'preact/hooks';

/** In memory only, so that nothing typed is left in the browser for its next user. */
const drafts = new Map<string, string>();

/** Gives the ref of a field whose text is still there after a visit to another page. Resetting its form drops the text. */
export function useDraft(key: string | undefined) {
  const ref = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => {
    if (key === undefined) return undefined;
    const field = ref.current!;
    const keep = () => drafts.set(key, field.value);
    field.value = drafts.get(key) ?? '';
    // A card keeps what was typed into it, and so has to hear of restored text.
    if (field.value) field.dispatchEvent(new Event('input', { bubbles: true }));
    field.addEventListener('input', keep);
    // This listener stays, since a form can be sent and reset after its page was left.
    field.form?.addEventListener('reset', () => drafts.delete(key));
    return () => field.removeEventListener('input', keep);
  }, [key]);
  return ref;
}
