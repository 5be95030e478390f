/** A signed-in user, and the ids that are theirs alone. */
import { createHash } from 'node:crypto';
import { z } from 'zod';
import { check } from '../agent/definition';
import { labels, runInput } from '../agent/run-options';
import type { Labels } from '../client';
import { canonical, isObject } from '../text';
import { INCIDENT_ACTIONS, type User } from './types';

type Identity = Pick<User, 'id' | 'labels'>;

/** A promise or a class's instance hides its labels. The object may be another realm's, as it is under Jest. */
const isPlain = (value: unknown): boolean =>
  isObject(value) && Object.getPrototypeOf(Object.getPrototypeOf(value) ?? Object.prototype) === null;

const userLabels = z
  .custom((value) => value === 'all' || isPlain(value), {
    error: `expected 'all' or a plain object such as { tenant: "acme" }, and no promise`,
  })
  .transform((value) => (value === 'all' ? {} : value))
  .pipe(labels);

export const user = z.object({
  id: z.string().regex(/\S/).max(200),
  labels: userLabels.optional(),
  context: runInput.shape.context,
  budgets: z.array(z.string()).optional(),
  incidentActions: z.array(z.enum(INCIDENT_ACTIONS)).optional(),
});

export const chatId = z.string().regex(/^[^\p{C}]{1,90}$/u, 'expected 1 to 90 printable characters');

/** The labels that go on the user's runs. */
export const labelsOf = ({ labels }: Identity): Labels | undefined => (labels === 'all' ? undefined : labels);

/** An id that no other user can arrive at, whatever they send. Stored threads are named by it, so it must not change. */
export const digestOf = (who: Identity, ...parts: unknown[]): string =>
  createHash('sha256')
    .update(canonical([who.id, labelsOf(who) ?? {}, ...parts]))
    .digest('hex')
    .slice(0, 32);

/** Each user has threads of their own, whatever they name them. */
export const threadOf = (who: Identity, name: string): string => `${digestOf(who, 'thread')}/${name}`;

const chatOfUser = z.object({ user, agent: z.string().min(1), chatId });

/** The name of a chat's thread, for `client.thread()` and `client.deleteThread()`. `user` is as `authenticate` gives it. */
export function chatThread(user: Pick<User, 'id' | 'labels'>, agent: string, chatId: string): string {
  check('chat', chatOfUser, { user, agent, chatId });
  return threadOf(user, `${agent}/${chatId}`);
}
