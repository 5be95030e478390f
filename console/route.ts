/** Pages are named in the URL's fragment, so the server needs no route for them, whatever it is mounted under. */
import { useEffect, useState } from 'preact/hooks';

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

export function useRoute(): Route {
  const [route, setRoute] = useState(currentRoute);
  useEffect(() => {
    const follow = () => setRoute(currentRoute());
    addEventListener('hashchange', follow);
    return () => removeEventListener('hashchange', follow);
  }, []);
  return route;
}

/** Filters live in the URL, so that a view can be bookmarked and Back returns to it. */
export function showWith(page: string, query: Record<string, string>): void {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString();
  location.hash = given ? `${link(page)}?${given}` : link(page);
}
