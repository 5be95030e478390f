export const EXIT = { completed: 0, failed: 1, usage: 2, stopped: 3, interrupted: 130 } as const;
export type ExitCode = (typeof EXIT)[keyof typeof EXIT];

/** The command, a file or a setting is wrong, and nothing was done. */
export class UsageError extends Error {
  override name = 'UsageError';
}

/** A message, followed by each cause that it does not quote already. */
export function explain(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  const { message, cause } = error;
  return cause instanceof Error && !message.includes(cause.message) ? `${message} (${explain(cause)})` : message;
}
