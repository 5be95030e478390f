import { useEffect, useRef, useState } from 'preact/hooks';
import type { RunDetails, ServedEvent } from '../../src/http/types';
import { urlOf } from '../api';
import { LIVE_MS } from '../use-data';
import { useInView } from '../use-in-view';
import { Conversation } from './conversation';

/** A long history arrives as a burst of events, which is drawn a few times and not once for each. */
const DRAW_MS = 50;

/** Follows a run's events. After a break, a retry or an undo, it goes on from the last that it has. */
export function useConversation({ id, endedAt, executionId }: RunDetails): {
  conversation: Conversation;
  isCutOff: boolean;
} {
  const [conversation] = useState(() => new Conversation());
  const last = useRef<ServedEvent | undefined>(undefined);
  const [, draw] = useState({});
  const [isCutOff, setCutOff] = useState(false);
  const [attempt, setAttempt] = useState(0);
  const inView = useInView();

  useEffect(() => {
    if (!inView) return undefined;
    const source = new EventSource(urlOf(['runs', id, 'events'], { after: last.current?.cursor }));
    let isDrawDue = false;
    let reconnect: number | undefined;
    source.onopen = () => setCutOff(false);
    source.onmessage = ({ data }: MessageEvent<string>) => {
      last.current = JSON.parse(data) as ServedEvent;
      conversation.add(last.current);
      if (isDrawDue) return;
      isDrawDue = true;
      setTimeout(() => {
        isDrawDue = false;
        draw({});
      }, DRAW_MS);
    };
    // An EventSource gives up for good after an answer with an error status, so this connects again by itself.
    source.onerror = () => {
      source.close();
      const isAtEnd = last.current?.type === 'end' && last.current.runId === id;
      setCutOff(!isAtEnd);
      if (!isAtEnd || !endedAt) reconnect = window.setTimeout(() => setAttempt(attempt + 1), LIVE_MS);
    };
    return () => {
      source.close();
      clearTimeout(reconnect);
    };
  }, [endedAt, executionId, attempt, inView]);

  return { conversation, isCutOff };
}
