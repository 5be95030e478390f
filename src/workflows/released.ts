/** Fills in what earlier releases did not store. Nothing here applies to state that today's code has written. */

/** Up to 0.2.0, only the first sentence of its cause marked an undo whose outcome is unknown. */
export const whatIsUnknown = (cause: string): 'call' | 'undo' =>
  cause.startsWith('Its undo may or may not have happened.') ? 'undo' : 'call';
