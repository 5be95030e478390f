/** Pages are named in the URL's fragment, so the server needs no route for them, whatever it is mounted under. */
import { useLayoutEffect, useState } from 'preact/hooks';

export interface Route {
  path: string[];
  query: URLSearchParams;
}

export const link = (...path: string[]): string => `#/${path.map(encodeURIComponent).join('/')}`;

function currentRoute(): Route {
  const [, path = '', query] = /^#?([^?]*)(.*)$/s.exec(location.hash)!;
  try {
    return { path: path.split('/').filter(Boolean).map(decodeURIComponent), query: new URLSearchParams(query) };
  } catch {
    // A link that was cut in the middle of an escape leads to no page.
    return { path: [path], query: new URLSearchParams() };
  }
}

/** How far down each page was scrolled when it was left, by its fragment. */
const places = new Map<string, number>();
/** The fragment that each list was last shown with, by its bare link. */
const lastShown = new Map<string, string>();

/** A link to a list as it was left, with its filter. */
export const linkBack = (page: string): string => lastShown.get(link(page)) ?? link(page);

/** Scrolls to `top` as soon as the page has loaded that far, unless the reader moves first. */
function scrollWhenLoaded(top: number): () => void {
  const listening = new AbortController();
  const growth = new ResizeObserver(() => {
    scrollTo(0, top);
    if (scrollY >= top - 1) stop();
  });
  function stop() {
    growth.disconnect();
    listening.abort();
  }
  scrollTo(0, top);
  if (top > 0) growth.observe(document.querySelector('main')!);
  for (const type of ['wheel', 'pointerdown', 'keydown']) addEventListener(type, stop, { signal: listening.signal });
  return stop;
}

/** A new page opens at its top. One that the reader comes back to opens where they left it. */
export function useRoute(): Route {
  const [route, setRoute] = useState(() => ({ ...currentRoute(), hash: location.hash, top: 0 }));
  useLayoutEffect(() => {
    history.scrollRestoration = 'manual';
    history.replaceState({ isVisited: true }, '');
    if (route.path.length === 1) lastShown.set(link(...route.path), route.hash);
    function follow() {
      places.set(route.hash, scrollY);
      const [next, { hash }] = [currentRoute(), location];
      const isReturn = history.state !== null || (route.path.length > 1 && next.path.length <= 1);
      setRoute({ ...next, hash, top: (isReturn && places.get(hash)) || 0 });
    }
    addEventListener('hashchange', follow);
    const stopScrolling = scrollWhenLoaded(route.top);
    return () => {
      removeEventListener('hashchange', follow);
      stopScrolling();
    };
  }, [route]);
  return route;
}

/** Filters live in the URL, so that a view can be bookmarked and Back returns to it. */
export function showWith(page: string, query: Record<string, string>): void {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString();
  location.hash = given ? `${link(page)}?${given}` : link(page);
}
