/** Watches the server for all pages. A page's own requests cannot: some may take long, and a stream may be silent. */
import { type ComponentChildren, createContext } from 'preact';
import { useContext, useEffect, useState } from 'preact/hooks';
import { get, Refusal } from './api';
import { useInView } from './use-in-view';

/** Together they stay under 10 s. The server itself gives up on Temporal after 5 s. */
const EVERY_MS = 2_500;
const PATIENCE_MS = 6_000;

interface Health {
  /** Why the server is of no use now. */
  trouble?: Error;
  /** How often it has come back. */
  returns: number;
}

const HealthContext = createContext<Health>({ returns: 0 });

export const useHealth = (): Health => useContext(HealthContext);

const findTrouble = () =>
  get(['health'], {}, PATIENCE_MS).then(
    () => undefined,
    // A user with no access is told so by the page.
    (error: Error) => (error instanceof Refusal && error.status === 403 ? undefined : error),
  );

export function WatchHealth({ children }: { children: ComponentChildren }) {
  const [health, setHealth] = useState<Health>({ returns: 0 });
  const inView = useInView();

  useEffect(() => {
    if (!inView) return undefined;
    let isCurrent = true;
    let timer: number | undefined;
    async function check() {
      const trouble = await findTrouble();
      if (!isCurrent) return;
      setHealth((before) =>
        trouble?.message === before.trouble?.message ? before : { trouble, returns: before.returns + Number(!trouble) },
      );
      timer = window.setTimeout(() => void check(), EVERY_MS);
    }
    void check();
    return () => {
      isCurrent = false;
      clearTimeout(timer);
    };
  }, [inView]);

  return <HealthContext.Provider value={health}>{children}</HealthContext.Provider>;
}
