import type { ToolDefinition } from '../../agent/tool';
import type { Sandbox } from './sandbox/sandbox';

type Policy = Pick<ToolDefinition, 'effect' | 'taskQueue' | 'local' | 'interruptible' | 'timeout'> & {
  needsApproval?: boolean;
};

/** What each tool is built from: the folder, and a policy for each kind of tool. */
export interface Workspace {
  root: string;
  commandTimeoutMs: number;
  sandbox?: Sandbox;
  read: Policy;
  change: Policy;
  command: Policy;
}
