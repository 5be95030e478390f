/** What Holdfast knows about a message, beyond its words. No model is sent it, and no client can state it. */

export interface Facts {
  /** The deferred tools that `find_tools` has found. */
  found?: string[];
  /** The content is outside text, or the message stands for some. It names the first source: a tool, the input or a file. */
  untrusted?: string;
  /** The outside text is in the message's files. Its content is a person's own. */
  onlyFiles?: true;
  /** A model wrote the content, as with a summary or a sub-agent's task or answer. So it is no origin. */
  byModel?: true;
  /** Digests of values that have a trusted origin, and that the content itself does not vouch for. */
  origins?: string[];
}

/** A message with no facts has no such field, since its size and digest would change. */
export const factsField = (facts: Facts | undefined): { facts?: Facts } =>
  facts && Object.values(facts).some((fact) => fact !== undefined) ? { facts } : {};
