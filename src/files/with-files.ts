import type { FileInput } from './input';

/** Another copy of Holdfast may have made the value, as in a package of tools. */
const BRAND = Symbol.for('holdfast.withFiles');

/** A tool's result together with files. */
export class WithFiles<Result = unknown> {
  readonly [BRAND] = true;

  constructor(
    readonly result: Result,
    readonly files: readonly FileInput[],
  ) {}

  /** Inside another value, it must not give the model the bytes as numbers. */
  toJSON(): unknown {
    return { result: this.result, files: '[Left out: withFiles has to be the whole result.]' };
  }
}

/**
 * Return it from a tool to give the model files beside `result`. It never throws, since the tool has acted by then:
 * a file that cannot be kept is left out, and the result says why.
 */
export const withFiles = <Result>(result: Result, files: readonly FileInput[]): WithFiles<Result> =>
  new WithFiles(result, files);

const hasFiles = (value: unknown): value is WithFiles => typeof value === 'object' && value !== null && BRAND in value;

/** What a tool or a middleware returned, as its result and its files. */
export const apart = (returned: unknown): { result: unknown; files?: readonly FileInput[] } =>
  hasFiles(returned) ? returned : { result: returned };
