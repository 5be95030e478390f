import type { AllowedTools, RunInput, RunPolicy } from '../../protocol';
import type { Host } from '../host/host';
import type { Switches } from '../revisions';
import type { Rules } from '../rules';

/** What each part of a run may read, and none may change. */
export interface Setting {
  readonly host: Host;
  readonly policy: RunPolicy;
  readonly rules: Rules;
  readonly switches: Switches;
}

export const allowedToolsOf = ({ input, policy }: Setting & { input: RunInput }): AllowedTools => ({
  allowTools: input.allowTools,
  allowSideEffects: policy.allowSideEffects,
});
