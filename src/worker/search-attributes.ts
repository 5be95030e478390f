/** Which of Holdfast's search attributes a namespace has. Setting one that is not registered would block a workflow. */
import type { Client } from '@temporalio/client';
import { LRUCache } from 'lru-cache';
import type { Registered } from '../activities/attempt';
import { SEARCH_ATTRIBUTES } from '../protocol';
import { operatorServiceOf } from './sdk-internals';

/** INDEXED_VALUE_TYPE_KEYWORD and INDEXED_VALUE_TYPE_KEYWORD_LIST */
const KEYWORD: unknown = 2;
const KEYWORD_LIST: unknown = 7;

const answers = new LRUCache<Client, Registered>({
  max: 10,
  ttl: 60_000,
  async fetchMethod(client) {
    try {
      const { namespace } = client.options;
      const { customAttributes: types } = await client.withDeadline(Date.now() + 2_000, () =>
        operatorServiceOf(client).listSearchAttributes({ namespace }),
      );
      const { agent, state, labels } = SEARCH_ATTRIBUTES;
      if (types[agent] !== KEYWORD || types[state] !== KEYWORD) return 'none';
      return types[labels] === KEYWORD_LIST ? 'all' : 'agent_and_state';
    } catch {
      // Temporal Cloud refuses this question, so its workers need the option `searchAttributes`.
      return 'none';
    }
  },
});

/** The namespaces that a worker's options say have all of them, by the worker's connection. */
const declared = new WeakMap<object, string[]>();

export function declareAttributes(connection: object, namespace: string): void {
  declared.set(connection, [...(declared.get(connection) ?? []), namespace]);
}

export function declaredByEnvironment(): boolean {
  const value = process.env.HOLDFAST_SEARCH_ATTRIBUTES?.trim() || 'false';
  if (value === 'true' || value === 'false') return value === 'true';
  throw new Error(`HOLDFAST_SEARCH_ATTRIBUTES is ${JSON.stringify(value)}. Set it to true or false.`);
}

export async function registeredAttributes(client: Client): Promise<Registered> {
  if (declared.get(client.connection)?.includes(client.options.namespace)) return 'all';
  return (await answers.fetch(client)) ?? 'none';
}
