import { overflowQueueOf, threadWorkflowId } from './names';

/**
 * Sizes as JSON, in bytes. Together they keep each payload under Temporal's 2 MiB. These are today's, for clients and
 * activities. A run replays with those of its own day, in `workflows/rules.ts`.
 */
export const MAX_BYTES = {
  input: 256_000,
  context: 16_000,
  /** The text of a message, or the payload of an event. */
  message: 64_000,
  reply: 300_000,
  result: 64_000,
  resultsOfReply: 400_000,
  error: 4_000,
  transcript: 1_000_000,
  thread: 1_500_000,
  /** The store takes this payload. */
  threadWithStore: 18_000_000,
  /** A model call or its reply, with what it stores of the request. Past this it stores none of it. */
  withRequest: 1_000_000,
} as const;

/** PostgreSQL stores 255 characters of an id. A Temporal server that is set to that limit counts them as bytes of UTF-8. */
const ID = 255;
/** What three levels of sub-agents add to a run's id. */
const CALL_PATH = 3 * '/9999999.500'.length;
/** Temporal makes one workflow id from this and both names of a deployment's version, and gives each name half. */
const VERSION_PREFIX = 'temporal-sys-worker-deployment-version:';

/** Each name leaves room for the ids that are made from it. */
export const MAX_ID_BYTES = {
  any: ID,
  run: ID - CALL_PATH,
  thread: ID - threadWorkflowId('').length,
  taskQueue: ID - overflowQueueOf('').length,
  versionPart: (ID - VERSION_PREFIX.length) / 2,
} as const;

/** The start of a run's input, as listings show it. */
export const taskOf = (input: string): string => [...input.slice(0, 400)].slice(0, 200).join('');
