/** What Holdfast knows about a message, beyond its words. No model is sent it, and no client can state it. */

export interface Facts {
  /** The deferred tools that `find_tools` has found. */
  found?: string[];
  /** The content is outside text, or the message stands for some. It names the first source: a tool, the input or a file. */
  untrusted?: string;
  /** The outside text is in the message's files. Its content is a person's own. */
  onlyFiles?: true;
  /** The content is no origin: a model wrote it, as a summary or a sub-agent's task or answer, or compaction has cut it. */
  byModel?: true;
  /** Digests of values that have a trusted origin, and that the content itself does not vouch for. */
  origins?: string[];
  /** Names values with no trusted origin that a tool may have stored. A result that gives one back is no origin. */
  planted?: string[];
  /** Those two lists come from compaction or from a caller. They are bounded, and one message at most has such lists. */
  gathered?: true;
}

/** A message with no facts has no such field, since its size and digest would change. */
export const factsField = (facts: Facts | undefined): { facts?: Facts } =>
  facts && Object.values(facts).some((fact) => fact !== undefined) ? { facts } : {};
