/** `holdfast/workflow`: re-export this from your own workflows file. Every value here becomes a workflow type. */
export { agentApproval } from './agent-approval';
export { agentEnd } from './agent-end';
export { agentPreview } from './agent-preview';
export { agentRun } from './agent-run';
export { agentCounter } from './shared/counter-workflow';
export { agentKey } from './shared/key-workflow';
export { agentOutcome } from './shared/outcome-workflow';
export { agentThread } from './thread/thread';
export type { RunFailure, RunInput, RunResult } from '../protocol';
