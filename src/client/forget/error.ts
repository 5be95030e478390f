export type ForgetErrorCode = 'open' | 'no_worker' | 'key_in_use';

const WHY: Record<ForgetErrorCode, string> = {
  open: 'Nothing was deleted.',
  no_worker: 'Nothing was deleted: no worker answered for a key. Start a worker whose agents use keys.',
  key_in_use:
    'No history was deleted: a key is in use, or has an unknown outcome. Other keys may have forgotten these labels already. Try again.',
};

const naming = (advice: string, ids: string[]): string =>
  ids.length > 0 ? ` ${advice}: ${ids.map((id) => JSON.stringify(id)).join(', ')}.` : '';

/** Forgetting was refused. With the code `open`, these runs have not ended and these outcomes are not settled. */
export class ForgetError extends Error {
  override name = 'ForgetError';

  constructor(
    readonly code: ForgetErrorCode,
    readonly runIds: string[] = [],
    readonly outcomeIds: string[] = [],
  ) {
    super(
      WHY[code] + naming('Let these runs end, or cancel them', runIds) + naming('Settle these outcomes', outcomeIds),
    );
  }
}
