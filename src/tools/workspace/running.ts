/** The commands of this process, for a terminal to show and to stop. */

export interface RunningCommand {
  runId: string;
  /** The shell command or the Python program. */
  script: string;
  /** Hears the output as it comes, until the call returns. It may hold any character. */
  onOutput(listener: (text: string) => void): void;
  /** Kills the command and its children. The model gets the output so far, and the run goes on. */
  kill(): void;
  /** Resolves when the call returns. */
  ended: Promise<void>;
}

type Watcher = (command: RunningCommand) => void;

const watchers = new Set<Watcher>();
const background = new Map<RunningCommand, { owner: object; gone: Promise<unknown> }>();

/** Calls `watcher` as each command starts. Returns a function that stops this. */
export function watchCommands(watcher: Watcher): () => void {
  watchers.add(watcher);
  return () => void watchers.delete(watcher);
}

export function announce(command: RunningCommand): void {
  for (const watcher of watchers) watcher(command);
}

/** The commands that have returned, and whose children still run. */
export const backgroundCommands = (): RunningCommand[] => [...background.keys()];

export function trackBackground(command: RunningCommand, owner: object, gone: Promise<unknown>): void {
  background.set(command, { owner, gone: gone.finally(() => background.delete(command)) });
}

export async function endBackground(owner: object): Promise<void> {
  const own = [...background].filter(([, tracked]) => tracked.owner === owner);
  for (const [command] of own) command.kill();
  await Promise.all(own.map(([, { gone }]) => gone));
}
