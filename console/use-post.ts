import { useEffect, useRef, useState } from 'preact/hooks';
import type { Receipt } from '../src/http/types';
import { get, post, Refusal } from './api';
import { LIVE_MS } from './use-data';

export interface Poster {
  busy: boolean;
  /** The request is stored, and waits for a worker. `send` resolves once one has taken or refused it. */
  isQueued?: boolean;
  error?: Error;
  /** Resolves with undefined if it failed, or if another request is on its way. */
  send: <Answer>(path: string[], body: object | Promise<object>) => Promise<Answer | undefined>;
  forgetError: () => void;
}

const IN_DOUBT = 'It may or may not have gone through. Sending it again is safe.';

/** `crypto.randomUUID` exists only over HTTPS. */
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join('-');

/** Sends one request at a time. One whose fate is unknown keeps its idempotency key, so that a repeat acts once. */
export function usePost(): Poster {
  const [state, setState] = useState<Pick<Poster, 'busy' | 'isQueued' | 'error'>>({ busy: false });
  const sending = useRef(false);
  const unanswered = useRef<{ request: string; key: string } | undefined>(undefined);
  const isShown = useRef(true);
  useEffect(() => () => void (isShown.current = false), []);

  async function postOnce<Answer>(path: string[], body: string): Promise<Answer> {
    const request = JSON.stringify(path) + body;
    if (unanswered.current?.request !== request) unanswered.current = { request, key: newKey() };
    try {
      const answer = await post<Answer>(path, body, unanswered.current.key);
      unanswered.current = undefined;
      return answer;
    } catch (cause) {
      const isCertain = cause instanceof Refusal && (cause.status < 500 || cause.body.code === 'no_worker');
      if (!isCertain) throw new Error(`${(cause as Error).message} ${IN_DOUBT}`, { cause });
      unanswered.current = undefined;
      throw cause;
    }
  }

  /** Only the paths under `runs/:run` give receipts. */
  async function verdictOn(path: string[], receipt: string): Promise<Receipt> {
    setState({ busy: true, isQueued: true });
    while (isShown.current) {
      await new Promise((resolve) => setTimeout(resolve, LIVE_MS));
      if (document.hidden) continue;
      // A failure to ask says nothing about the request.
      const verdict = await get<Receipt>([...path.slice(0, 2), 'receipts', receipt]).catch(() => undefined);
      if (verdict?.status === 'refused') throw new Refusal(409, verdict.error);
      if (verdict?.status === 'applied') return verdict;
    }
    return { status: 'queued' };
  }

  async function send<Answer>(path: string[], body: object | Promise<object>) {
    if (sending.current) return undefined;
    sending.current = true;
    setState({ busy: true });
    try {
      const first = await postOnce<Answer & { receipt?: string }>(path, JSON.stringify(await body));
      const answer = first.receipt ? ((await verdictOn(path, first.receipt)) as Answer) : first;
      setState({ busy: false });
      return answer;
    } catch (error) {
      setState({ busy: false, error: error as Error });
      return undefined;
    } finally {
      sending.current = false;
    }
  }

  return { ...state, send, forgetError: () => setState((before) => ({ ...before, error: undefined })) };
}

export const refusalOf = ({ error }: Poster) => (error instanceof Refusal ? error.body : undefined);
