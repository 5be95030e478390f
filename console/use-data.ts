import { useEffect, useState } from 'preact/hooks';
import { useHealth } from './health';
import { useInView } from './use-in-view';

/** How often a page that is live asks again. */
export const LIVE_MS = 2_500;

export interface Loaded<Data> {
  /** The last that was loaded. It stays when a later load fails. */
  data?: Data;
  error?: Error;
  reload: () => void;
}

/**
 * Loads when `key` changes or the server comes back, and then `everyMs` after each answer. With no key it waits. It keeps
 * what it has meanwhile, so a component that turns to another subject needs a `key` of its own.
 */
export function useData<Data>(key: string | false, load: () => Promise<Data>, everyMs?: number): Loaded<Data> {
  const [state, setState] = useState<{ data?: Data; error?: Error }>({});
  const [round, setRound] = useState(0);
  const inView = useInView();
  const { returns } = useHealth();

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
  }, [key, round, everyMs, inView, returns]);

  return { ...state, reload: () => setRound((before) => before + 1) };
}
