import { useEffect, useState } from 'preact/hooks';

/** How often a page that is live asks again. */
export const LIVE_MS = 2_500;

export interface Loaded<Data> {
  /** The last that was loaded. It stays when a later load fails. */
  data?: Data;
  error?: Error;
  reload: () => void;
}

/** A tab that is out of view asks the server for nothing. */
export function useInView(): boolean {
  const [inView, setInView] = useState(!document.hidden);
  useEffect(() => {
    const follow = () => setInView(!document.hidden);
    document.addEventListener('visibilitychange', follow);
    return () => document.removeEventListener('visibilitychange', follow);
  }, []);
  return inView;
}

/**
 * Loads when `key` changes, and then `everyMs` after each answer. With no key it waits. It keeps what it has meanwhile,
 * so a component that turns to another subject needs a `key` of its own.
 */
export function useData<Data>(key: string | false, load: () => Promise<Data>, everyMs?: number): Loaded<Data> {
  const [state, setState] = useState<{ data?: Data; error?: Error }>({});
  const [round, setRound] = useState(0);
  const inView = useInView();

  useEffect(() => {
    if (key === false || !inView) return undefined;
    let isCurrent = true;
    let timer: number | undefined;
    async function refresh() {
      const next = await load().then(
        (data) => ({ data, error: undefined }),
        (error: Error) => ({ error }),
      );
      if (!isCurrent) return;
      setState((before) => ({ ...before, ...next }));
      if (everyMs) timer = window.setTimeout(() => void refresh(), everyMs);
    }
    void refresh();
    return () => {
      isCurrent = false;
      clearTimeout(timer);
    };
  }, [key, round, everyMs, inView]);

  return { ...state, reload: () => setRound((before) => before + 1) };
}
