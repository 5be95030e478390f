import { useEffect, useState } from 'preact/hooks';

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
