/** The model of the built-in agent and of `init`. A test holds the README, the docs and the examples to it. */
export const DEFAULT_MODEL = 'gpt-6-luna';

/** What another server is asked for when no model is named. Proxies route by this name, so it never changes. */
export const DEFAULT_MODEL_ELSEWHERE = 'gpt-4o';
