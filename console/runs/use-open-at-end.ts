import { useEffect, useRef } from 'preact/hooks';

/** A history has arrived once the page has not grown for this long. */
const SETTLED_MS = 2_000;
const INPUTS = ['wheel', 'pointerdown', 'keydown'];

/**
 * Keeps the end of an element in view while its history arrives. After that, or once the reader does anything, the page
 * stays where it is, so that no button moves under the pointer.
 */
export function useOpenAtEnd(hasBegun: boolean) {
  const ref = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (!hasBegun) return undefined;
    const element = ref.current!;
    let timer: number | undefined;
    const observer = new ResizeObserver(() => {
      scrollBy(0, Math.max(0, element.getBoundingClientRect().bottom + 16 - innerHeight));
      clearTimeout(timer);
      timer = window.setTimeout(stop, SETTLED_MS);
    });
    function stop() {
      observer.disconnect();
      for (const input of INPUTS) removeEventListener(input, stop);
    }
    for (const input of INPUTS) addEventListener(input, stop);
    observer.observe(element);
    return stop;
  }, [hasBegun]);
  return ref;
}
