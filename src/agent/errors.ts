import { z } from 'zod';
import type { Duration, ModelErrorKind, ToolErrorKind } from '../protocol';
import { check, duration } from './definition';

const toolErrorKind = z.enum([
  'invalid_arguments',
  'not_found',
  'permission_denied',
  'rate_limited',
  'transient',
  'timeout',
  'failed',
]);

export interface ToolErrorOptions extends ErrorOptions {
  /** What the model should try next. It replaces the hint of the kind. */
  hint?: string;
  retryAfter?: Duration;
}

/**
 * A failed action, as the model should hear of it. From a tool with side effects it states that nothing happened,
 * unless its kind is `timeout` or its `cause` shows that an answer was lost. The outcome is then unknown.
 */
export class ToolError extends Error {
  override name = 'ToolError';
  readonly kind: ToolErrorKind;
  readonly hint?: string;
  readonly retryAfterMs?: number;

  constructor(kind: ToolErrorKind, message: string, options: ToolErrorOptions = {}) {
    super(message, options);
    this.kind = check('ToolError kind', toolErrorKind, kind);
    this.hint = options.hint;
    this.retryAfterMs = options.retryAfter ? check('retryAfter', duration, options.retryAfter) : undefined;
  }
}

/** A model call that gave no reply. `transient`, `rate_limited` and `timeout` are retried. */
export class ModelError extends Error {
  override name = 'ModelError';

  constructor(
    readonly kind: ModelErrorKind,
    message: string,
    readonly retryAfterMs?: number,
  ) {
    super(message);
  }
}

/** A run's key or address could not be looked up. `thrown` is no `cause`, so that its words stay out of history. */
export class CredentialsError extends Error {
  override name = 'CredentialsError';
  readonly #thrown: unknown;

  constructor(message: string, thrown?: unknown) {
    super(message);
    this.#thrown = thrown;
  }

  get thrown(): unknown {
    return this.#thrown;
  }
}
