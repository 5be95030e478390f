import { inspect } from 'node:util';
import { z } from 'zod';
import { atMostDays, callback, check, options } from '../agent/definition';
import type { AgentClient } from '../client';
import type { Duration } from '../protocol';
import { scrub } from '../secrets';
import type { Action, Subject, User } from './types';

export interface HandlerLimits {
  /** Of a body that cannot hold files. Default 1 MB. */
  bodyBytes?: number;
  /** Of a body that can, which holds them as base64. Default 32 MB. */
  uploadBytes?: number;
  /** Open streams of this handler. Default 1,000. */
  streams?: number;
  /** Default 20. */
  streamsPerUser?: number;
  /** A stream is then closed, so that its reader has to be signed in to go on. Default 30 minutes. */
  streamTime?: Duration;
}

export interface HandlerOptions<U extends User = User> {
  /**
   * A function is called at the first request, and at the next if it has failed. So a module that makes the handler
   * loads while Temporal is unreachable, as it has to in `next build`.
   */
  client: AgentClient | (() => Promise<AgentClient>);
  /** Who sends the request. Nobody is answered with 401. */
  authenticate: (request: Request) => U | null | undefined | Promise<U | null | undefined>;
  /** Only `true` allows. Default: users may chat on their own threads, and nothing else. */
  authorize?: (user: U, action: Action, subject: Subject) => boolean | Promise<boolean>;
  /** The agents that users can start, retry or chat with. `'all'`: any that a worker has, unless only as a sub-agent. */
  agents: string[] | 'all';
  /** The path that it is mounted under, where the framework leaves that in the request's URL. */
  basePath?: string;
  /** The address of the Temporal UI, for a link from each run. */
  temporalUi?: string;
  limits?: HandlerLimits;
  /** Gets each error that the user is only told was internal. Default: `console.error`, with secrets hidden. */
  onError?: (error: unknown) => void;
}

const count = z.int().positive();
const limits = options({
  bodyBytes: count.default(1_000_000),
  uploadBytes: count.default(32_000_000),
  streams: count.default(1_000),
  streamsPerUser: count.default(20),
  streamTime: atMostDays(1).prefault('30m'),
});

const handlerOptions = options({
  client: z.custom((value) => typeof ((value as AgentClient | undefined)?.start ?? value) === 'function', {
    error: 'expected an AgentClient, or a function that connects one',
  }),
  authenticate: callback,
  authorize: callback.optional(),
  agents: z.union([z.array(z.string().min(1)), z.literal('all')], {
    error: "expected the names of the agents that users may start, such as ['support'], or 'all'",
  }),
  basePath: z.string().startsWith('/').optional(),
  temporalUi: z.url({ protocol: /^https?$/ }).optional(),
  limits: limits.prefault({}),
  onError: callback.optional(),
});

export type Options = HandlerOptions &
  Required<Pick<HandlerOptions, 'authorize' | 'onError'>> & { limits: z.output<typeof limits> };

/** The options, once the client has connected. */
export type Settings = Omit<Options, 'client'> & { client: AgentClient };

export function withDefaults(given: HandlerOptions): Options {
  const { limits } = check('options of createHandler', handlerOptions, given);
  const { authorize = (_, action) => action === 'chat', onError = (error) => console.error(scrub(inspect(error))) } =
    given;
  return { ...given, authorize, onError, limits };
}

/** All requests share one attempt to connect. One that has failed is forgotten. */
export function connector({ client, ...rest }: Options): () => Promise<Settings> {
  const connect = async () => ({ ...rest, client: typeof client === 'function' ? await client() : client });
  let connected: Promise<Settings> | undefined;
  return () =>
    (connected ??= connect().catch((error: unknown) => {
      connected = undefined;
      throw error;
    }));
}
