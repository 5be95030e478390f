import type { Tool } from '../agent/tool';
import type { Approval, Json } from '../protocol';
import type { Act, PlayedApproval } from './played';
import type { RecordedCall } from './recording';
import type { Line } from './script';

/** A valid call of today's agent. */
export interface Move {
  agent: string;
  place: string;
  tool: Tool;
  /** As the model made it, with defaults. */
  askedArgs: Json;
  /** Its entry in the played steps. */
  entry: RecordedCall;
  /** The recorded call that it stands for. */
  twin?: Line;
  /** It gets the result of its twin, which something outside the run had kept from the tool. */
  isKeptFromTool?: boolean;
  /** It is asked about as its twin was, for a reason outside the run. */
  outsideReason?: Approval['why'];
  /** The last that it has needed. */
  approval?: PlayedApproval;
  /** As the loop had it when it went to its tool. */
  call?: Act['call'];
}
