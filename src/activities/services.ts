import type { Pauses } from '../protocol';
import type { Agents } from './agents';
import type { Monitor } from './telemetry/monitor';
import type { Traces } from './telemetry/traces';
import type { Transcripts } from './model/transcripts';
import type { RunningWrites } from './tool/running-writes';

/** What the activities of one worker share. */
export interface Services {
  agents: Agents;
  transcripts: Transcripts;
  writes: RunningWrites;
  pauses: Pauses;
  monitor: Monitor;
  traces: Traces;
}
