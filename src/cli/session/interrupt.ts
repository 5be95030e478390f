import { once } from 'node:events';
import { EXIT } from '../exit';

/** Aborts at the first Ctrl-C, SIGTERM or hang-up, so that the command can wind down. A later Ctrl-C exits at once. */
export function catchInterrupts(): AbortSignal {
  const controller = new AbortController();
  let firstAt = Infinity;
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
    process.on(name, () => {
      // Under `npm start` one Ctrl-C arrives twice: from the terminal, and passed on by npm.
      const isSecondCtrlC = name === 'SIGINT' && Date.now() - firstAt > 500;
      if (isSecondCtrlC) process.exit(EXIT.interrupted);
      firstAt = Math.min(firstAt, Date.now());
      controller.abort();
    });
  }
  return controller.signal;
}

export const aborted = async (signal: AbortSignal): Promise<void> =>
  void (signal.aborted || (await once(signal, 'abort')));
