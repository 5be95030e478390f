import { z } from 'zod';
import { callback, options } from '../../../agent/definition';
import type { Awaitable } from '../../../agent/tool';

/** Paths start from the workspace, or with `~/` from the home folder. */
export interface SandboxOptions {
  /** Lets commands reach every host that the worker can. Default false. */
  network?: boolean;
  /** More places in the home folder that commands may read, such as `~/datasets`. */
  readable?: string[];
  /** More places that commands may write, such as `~/.npm`. */
  writable?: string[];
  /** More places that neither commands nor the file tools may change. */
  readOnly?: string[];
  /** More places that neither commands nor the file tools may read. */
  hidden?: string[];
  /** What enforces the rules. Default: bubblewrap. */
  executor?: Executor;
}

export interface Program {
  argv: string[];
  env: Record<string, string | undefined>;
}

/** Each path is absolute, exists and leads through no link. `hidden` wins over `readOnly`, and that over `writable`. */
export interface SandboxRules {
  /** The program starts here. */
  root: string;
  /** A folder of the sandbox's own, to serve as the temporary one. */
  temp: string;
  network: boolean;
  /** With `root`. Nothing but these and `temp` may be written. */
  writable: string[];
  readOnly: string[];
  hidden: string[];
  /** The home folder, of which only `writable` and `readable` may be seen. Absent if all of it may. */
  home?: string;
  /** The toolchains in `home`. Unlike the other paths, these may be links. */
  readable: string[];
}

/**
 * Gives the program that runs `program` under `rules`. Holdfast starts that program, reads its output and kills it.
 * It has to start `program` in `rules.root` with `program.env`, which holds the command's text, and to pass on the output
 * and the exit code. Killing it has to end the command, which a process in a container does not do by itself.
 * Holdfast first runs `true` through the executor, and runs no command if that fails.
 */
export type Executor = (program: Program, rules: SandboxRules) => Awaitable<Program>;

const paths = z.array(z.string().min(1)).optional();

/** Gives undefined for `false`, as for nothing. */
export const sandboxOptions = z.preprocess(
  (given) => (given === true ? {} : given === false ? undefined : given),
  options({
    network: z.boolean().optional(),
    readable: paths,
    writable: paths,
    readOnly: paths,
    hidden: paths,
    executor: (callback as z.ZodType<Executor>).optional(),
  }).optional(),
);
