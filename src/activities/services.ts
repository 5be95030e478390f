import type { Agents } from './agents';
import type { Monitor } from './telemetry/monitor';
import type { Traces } from './telemetry/traces';
import type { Transcripts } from './model/transcripts';

/** What the activities of one worker share. */
export interface Services {
  agents: Agents;
  transcripts: Transcripts;
  monitor: Monitor;
  traces: Traces;
}
