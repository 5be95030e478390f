/** `holdfast/workflow`: re-export this from your own workflows file. Every value here becomes a workflow type. */
export { agentEnd } from './agent-end';
export { agentRun } from './agent-run';
export { agentThread } from './thread/thread';
export type { RunFailure, RunInput, RunResult } from '../protocol';
