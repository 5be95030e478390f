/** A route is data. The handler checks a request against it, and the OpenAPI document is made from it. */
import type { z } from 'zod';
import type { AgentClient, RunSummary } from '../client';
import type { Access } from './access';
import type { ClosedItems } from './closed-items';
import type { Settings } from './options';
import type { RecentRuns } from './recent-runs';
import type { EventStream } from './streams';
import type { Action, Subject } from './types';

type ParamsOf<Path> = Path extends `${string}:${infer Name}/${infer Rest}`
  ? Name | ParamsOf<Rest>
  : Path extends `${string}:${infer Name}`
    ? Name
    : never;

export interface Call<Path = string, Query = unknown, Body = unknown> {
  client: AgentClient;
  settings: Settings;
  access: Access;
  closed: ClosedItems;
  recent: RecentRuns;
  request: Request;
  params: Record<ParamsOf<Path>, string>;
  query: Query;
  body: Body;
  /** The run that the path names. It is within the user's labels. */
  run: 'run' extends ParamsOf<Path> ? RunSummary : undefined;
  /** The request's idempotency key, made this user's and this path's own. */
  key?: string;
}

export interface Route<Path = string, Query = unknown, Body = unknown, Answer = unknown, About = Subject> {
  method: 'get' | 'post' | 'delete';
  path: Path;
  summary: string;
  /** What `authorize` has to allow. Null: any signed-in user. */
  action: Action | null;
  query?: z.ZodType<Query>;
  body?: z.ZodType<Body>;
  /** The body may hold files. */
  uploads?: true;
  /** The next step, for the error of a body that is over the limit. */
  ifTooLarge?: string;
  /** A stream's handler returns an EventStream, and that of a file a Response. */
  response: z.ZodType<Answer> | 'stream' | 'file';
  status?: 201;
  /** For a `subject` that needs the body. The body is read only if `authorize` allows one of these. */
  beforeBody?(call: Omit<Call<Path, Query>, 'body'>): Subject[] | Promise<Subject[]>;
  /** What `authorize` is asked about. Default: the path's run, or else nothing. It gets the body only with `beforeBody`. */
  subject?(call: Call<Path, Query, Body>): About | Promise<About>;
  handle(
    call: Call<Path, Query, Body>,
    subject: NoInfer<About>,
  ): Promise<NoInfer<Answer> | EventStream | Response> | NoInfer<Answer>;
}

export const route = <const Path extends string, Query, Body, Answer = never, About extends Subject = Subject>(
  definition: Route<Path, Query, Body, Answer, About>,
): Route => definition as unknown as Route;
