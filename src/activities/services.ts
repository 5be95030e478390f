import type { Agents } from './agents';
import type { Monitor } from './monitor';
import type { Traces } from './traces';
import type { Transcripts } from './transcripts';

/** What the activities of one worker share. */
export interface Services {
  agents: Agents;
  transcripts: Transcripts;
  monitor: Monitor;
  traces: Traces;
}
