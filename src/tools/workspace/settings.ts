import type { ToolContext, ToolDefinition } from '../../agent/tool';
import type { Sandbox } from './sandbox/sandbox';
import { personApproved } from './unread';

type Policy = Pick<ToolDefinition, 'effect' | 'taskQueue' | 'local' | 'interruptible' | 'timeout'> & {
  needsApproval?: boolean;
};

/** What each tool is built from: the folder, and a policy for each kind of tool. */
export interface Workspace {
  root: string;
  commandTimeoutMs: number;
  sandbox?: Sandbox;
  /** A call that a person has approved runs outside the sandbox. */
  approvalLiftsSandbox: boolean;
  read: Policy;
  change: Policy;
  command: Policy;
}

/** The sandbox that confines a call. With no `call`, as in a preview, the one that confines it even if it is approved. */
export const sandboxFor = ({ sandbox, approvalLiftsSandbox }: Workspace, call?: ToolContext): Sandbox | undefined =>
  approvalLiftsSandbox && (!call || personApproved(call)) ? undefined : sandbox;
