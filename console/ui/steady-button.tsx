/** Keeps a click or a key that was meant for one thing from deciding another. */
import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';

/** Nobody can have aimed at a button that has been in its place for less than this. */
const SETTLE_MS = 700;
const SAME_SPOT_PX = 12;

/** The last click, until the user scrolls, types or moves the pointer away. */
let lastClick: { x: number; y: number; button: Element | null } | undefined;

const isAtLastClick = ({ clientX, clientY }: MouseEvent) =>
  lastClick !== undefined && Math.hypot(clientX - lastClick.x, clientY - lastClick.y) <= SAME_SPOT_PX;

export function guardAgainstRepeats(): void {
  const forgetClick = () => (lastClick = undefined);
  for (const type of ['wheel', 'touchmove', 'keydown', 'input']) addEventListener(type, forgetClick, { passive: true });
  addEventListener('pointermove', (event) => isAtLastClick(event) || forgetClick());
  addEventListener('click', ({ clientX: x, clientY: y, target, detail }) => {
    if (detail > 0) lastClick = { x, y, button: (target as Element).closest('button') };
  });

  function drop(event: Event) {
    event.preventDefault();
    event.stopPropagation();
  }
  // A double click and a held Enter both act once.
  addEventListener(
    'click',
    (event) => event.detail > 1 && (event.target as Element).closest('button') && drop(event),
    true,
  );
  addEventListener('keydown', (event) => event.repeat && event.key === 'Enter' && drop(event), true);
}

interface SteadyButtonProps {
  class?: string;
  disabled?: boolean;
  busy: boolean;
  onClick?: () => unknown;
  children: ComponentChildren;
}

/** A button that decides something. It takes no click just after it has moved, or where another button was clicked. */
export function SteadyButton({ busy, onClick, ...rest }: SteadyButtonProps) {
  const ref = useRef<HTMLButtonElement>(null);
  const [isSettled, setSettled] = useState(false);
  const [wasDropped, setDropped] = useState(false);

  useLayoutEffect(() => {
    let timer: number | undefined;
    let before = { top: NaN, pageHeight: 0 };
    const observer = new ResizeObserver(() => {
      const top = Math.round(ref.current!.getBoundingClientRect().top + scrollY);
      const pageHeight = document.documentElement.scrollHeight;
      // A page that gets shorter can scroll by itself.
      const hasMoved = top !== before.top || pageHeight < before.pageHeight;
      before = { top, pageHeight };
      if (!hasMoved) return;
      setSettled(false);
      clearTimeout(timer);
      timer = window.setTimeout(() => setSettled(true), SETTLE_MS);
    });
    for (let each = ref.current!.parentElement; each; each = each.parentElement) observer.observe(each);
    return () => {
      observer.disconnect();
      clearTimeout(timer);
    };
  }, []);

  function click(event: MouseEvent) {
    const isByPointer = event.detail > 0;
    const followsAnother = isAtLastClick(event) && lastClick!.button !== null && lastClick!.button !== ref.current;
    const isStray = isByPointer && (!isSettled || followsAnother);
    setDropped(isStray);
    if (isStray) event.preventDefault();
    else onClick?.();
  }

  return (
    <>
      <button ref={ref} {...rest} aria-disabled={busy || !isSettled} onClick={click} onBlur={() => setDropped(false)} />
      {wasDropped && (
        <div class="floating notice warn" role="status">
          This button had only just come under the pointer, so nothing was done. Press it again if you mean it.
        </div>
      )}
    </>
  );
}
