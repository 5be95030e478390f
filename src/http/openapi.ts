/** The OpenAPI document, made from the schemas that check requests. */
import { z } from 'zod';
import { STATUS_OF } from './errors';
import { idempotencyKey } from './input';
import type { Route } from './route';
import { errorBody } from './schemas';

function jsonSchema(schema: z.ZodType) {
  const { $schema, ...rest } = z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' });
  return rest;
}

const json = (schema: object) => ({ 'application/json': { schema } });

function parametersOf({ method, path, query }: Route) {
  const { properties = {}, required = [] } = query ? jsonSchema(query) : {};
  const inPath = [...path.matchAll(/:(\w+)/g)].map(([, name]) => name);
  return [
    ...inPath.map((name) => ({ name, in: 'path', required: true, schema: { type: 'string' } })),
    ...Object.entries(properties).map(([name, schema]) => ({
      name,
      in: 'query',
      required: required.includes(name),
      schema,
    })),
    ...(method === 'post' ? [{ name: 'Idempotency-Key', in: 'header', schema: jsonSchema(idempotencyKey) }] : []),
  ];
}

function successOf({ response, status = 200 as const }: Omit<Route, 'status'> & { status?: number }) {
  if (response === 'file') return { 200: { description: 'The file.', content: { '*/*': {} } } };
  if (response !== 'stream') return { [status]: { description: 'Success.', content: json(jsonSchema(response)) } };
  return {
    200: { description: 'Server-sent events.', content: { 'text/event-stream': { schema: { type: 'string' } } } },
    204: { description: 'There is nothing to stream.' },
  };
}

const operationOf = (route: Route) => ({
  summary: route.summary,
  ...(route.action && { description: `Needs the action \`${route.action}\`.` }),
  parameters: parametersOf(route),
  ...(route.body && { requestBody: { required: true, content: json(jsonSchema(route.body)) } }),
  responses: { ...successOf(route), default: { $ref: '#/components/responses/Error' } },
});

export function openApiOf(routes: Route[]) {
  const paths: Record<string, object> = {};
  for (const route of routes) {
    const path = `/api${route.path.replace(/:(\w+)/g, '{$1}')}`;
    paths[path] = { ...paths[path], [route.method]: operationOf(route) };
  }
  const codes = Object.entries(STATUS_OF).map(([code, status]) => `${code} (${status})`);
  return {
    openapi: '3.1.0',
    info: { title: 'Holdfast', version: '1' },
    // Relative to this document, so that it holds under any path.
    servers: [{ url: '..' }],
    paths,
    components: {
      responses: { Error: { description: `One of: ${codes.join(', ')}.`, content: json(jsonSchema(errorBody)) } },
    },
  };
}
