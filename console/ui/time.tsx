import { useEffect, useState } from 'preact/hooks';
import { moment, span } from '../format';
import { Icon } from './icon';

const SOON_MS = 3_600_000;

function useNow(): number {
  const [, tick] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => tick(Date.now()), 15_000);
    return () => clearInterval(timer);
  }, []);
  return Date.now();
}

export function Ago({ at }: { at: string }) {
  const ms = useNow() - Date.parse(at);
  return (
    <time dateTime={at} title={moment(at)}>
      {ms < 60_000 ? 'just now' : `${span(ms)} ago`}
    </time>
  );
}

export function TimeLeft({ until }: { until: string }) {
  const ms = Date.parse(until) - useNow();
  return (
    <time class={ms < SOON_MS ? 'time-left soon' : 'time-left'} dateTime={until} title={`Until ${moment(until)}`}>
      <Icon name="clock" />
      {ms > 0 ? `${span(ms)} left` : 'time is up'}
    </time>
  );
}
