import { useRef, useState } from 'preact/hooks';
import { post, Refusal } from './api';

export interface Poster {
  busy: boolean;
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
  const [state, setState] = useState<{ busy: boolean; error?: Error }>({ busy: false });
  const sending = useRef(false);
  const unanswered = useRef<{ request: string; key: string } | undefined>(undefined);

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

  async function send<Answer>(path: string[], body: object | Promise<object>) {
    if (sending.current) return undefined;
    sending.current = true;
    setState({ busy: true });
    try {
      const answer = await postOnce<Answer>(path, JSON.stringify(await body));
      setState({ busy: false });
      return answer;
    } catch (error) {
      setState({ busy: false, error: error as Error });
      return undefined;
    } finally {
      sending.current = false;
    }
  }

  return { ...state, send, forgetError: () => setState(({ busy }) => ({ busy })) };
}

export const refusalOf = ({ error }: Poster) => (error instanceof Refusal ? error.body : undefined);
