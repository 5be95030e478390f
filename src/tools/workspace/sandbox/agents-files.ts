/** The agents files and auth files that this process has loaded, as absolute paths. Every sandbox keeps them read-only. */
export const agentsFiles = new Set<string>();
