import { ModelError, ToolError } from '../agent/errors';
import { errorText } from './error-text';

/** A middleware's own crash, which is no failure of the tool or the model. */
export class MiddlewareError extends Error {
  override name = 'MiddlewareError';
}

export interface Layer<Request, Result> {
  name: string;
  wrap?: (request: Request, next: (request?: Request) => Promise<Result>) => Result | Promise<Result>;
}

/** Runs `core` inside `layers`, the first outermost. What comes out of `next`, and a refusal, pass through unwrapped. */
export async function through<Request, Result>(
  [layer, ...inner]: Layer<Request, Result>[],
  request: Request,
  core: (request: Request) => Promise<Result>,
  onEnter?: (name: string) => void,
): Promise<Result> {
  if (!layer) return core(request);
  if (!layer.wrap) return through(inner, request, core, onEnter);
  onEnter?.(layer.name);
  const fromNext = new Set<unknown>();
  const next = (changed = request) => {
    const result = through(inner, changed, core, onEnter);
    result.catch((error) => fromNext.add(error));
    return result;
  };
  try {
    return await layer.wrap(request, next);
  } catch (error) {
    if (fromNext.has(error) || error instanceof ToolError || error instanceof ModelError) throw error;
    throw new MiddlewareError(`Middleware "${layer.name}" failed: ${errorText(error)}`, { cause: error });
  }
}
