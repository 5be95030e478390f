import { configuredAddress } from '../connection';
import { type EmbeddedOptions, useEmbeddedServer } from '../embedded/share';
import { say } from './terminal';

export interface Temporal {
  address: string;
  /** The folder's own server, not one that other folders and machines may use. */
  embedded: boolean;
  uiUrl?: string;
}

/** Holds the configured server, or else the folder's, for as long as `work` takes. */
export function withTemporal<Result>(work: (temporal: Temporal) => Promise<Result>): Promise<Result> {
  const address = configuredAddress();
  return address ? work({ address, embedded: false }) : withEmbedded({}, work);
}

export async function withEmbedded<Result>(
  ports: EmbeddedOptions,
  work: (temporal: Temporal) => Promise<Result>,
): Promise<Result> {
  const server = await useEmbeddedServer('.', { ...ports, onProgress: say });
  const lost = server.closed.then(() => {
    throw new Error(
      "This folder's Temporal server was stopped. Its runs are kept, and the next command starts it again.",
    );
  });
  try {
    return await Promise.race([work({ address: server.address, uiUrl: server.uiUrl, embedded: true }), lost]);
  } finally {
    await server.release();
  }
}
