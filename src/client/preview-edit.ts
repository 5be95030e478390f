/** Asks a worker what an edit would do, without deciding anything. */
import { TimeoutFailure, WorkflowExecutionAlreadyStartedError, WorkflowFailedError } from '@temporalio/client';
import {
  type Decision,
  type EditToCheck,
  type Json,
  type CheckedEdit,
  parseDecision,
  previewWorkflowId,
  WORKFLOWS,
} from '../protocol';
import { approvalsOfRun } from './approvals';
import { notPending } from './decide';
import { DecisionError } from './errors';
import { contextOfRun, describeRun, isSubAgent } from './listing';
import type { Description, Server } from './transport/server';

export interface EditPreview {
  /** As the tool's schema has read them, with its defaults. */
  args: Json;
  /** The tool's `preview` of the edited call. */
  preview?: string;
}

export type Edit = Omit<Extract<Decision, { type: 'edit' }>, 'type'>;

/** Longer than a tool's `preview` may take, after which the edit is shown without one. */
const WORKER_MS = 15_000;

export async function previewEdit(server: Server, id: string, approvalId: string, edit: Edit): Promise<EditPreview> {
  const decision = { ...edit, type: 'edit' } as const;
  const parsed = parseDecision({ ...decision, approvalId });
  if (typeof parsed === 'string') throw new DecisionError('malformed', parsed);
  const approval = (await approvalsOfRun(server, { id }, 'history')).find((each) => each.id === approvalId);
  if (!approval) throw notPending(approvalId);
  const { runId, agent, tool, decisions } = approval;
  if (!decisions.includes('edit'))
    throw new DecisionError('not_allowed', `This approval allows only: ${decisions.join(', ')}.`);

  const [owner, context, agents] = await Promise.all([
    server.describe({ id: runId }),
    contextOfRun(server, runId),
    agentsDownTo(server, runId),
  ]);
  const authorize = { agents, decision, approval };
  const checked = await askWorker(server, owner, {
    agent,
    context,
    tool,
    args: edit.args,
    authorize,
    previewOf: runId,
  });
  if ('unauthorized' in checked) throw new DecisionError('unauthorized', checked.unauthorized);
  if ('error' in checked) throw new DecisionError('invalid_edit', checked.error.message);
  return { args: checked.args ?? edit.args, preview: checked.preview };
}

/** A preview can show what the arguments name, so each `authorize` that would judge the edit is asked. */
async function agentsDownTo(server: Server, id: string): Promise<string[]> {
  const { agent, parentId } = await describeRun(server, id);
  // A parent may also be one of the user's own workflows.
  const hasCaller = parentId !== undefined && (await isSubAgent(server, (await server.describe({ id })).info));
  return [...(hasCaller ? await agentsDownTo(server, parentId) : []), agent];
}

/** The previews of one run share an id, by which `forget` finds them. So they take turns. */
async function askWorker(server: Server, run: Description, edit: EditToCheck) {
  const { workflow } = server.temporal;
  const workflowId = previewWorkflowId(run.executionId);
  const options = { workflowId, taskQueue: run.info.taskQueue!, workflowExecutionTimeout: WORKER_MS, args: [edit] };
  for (;;) {
    try {
      return (await workflow.execute(WORKFLOWS.preview, options)) as CheckedEdit;
    } catch (error) {
      if (error instanceof WorkflowFailedError && error.cause instanceof TimeoutFailure)
        throw new DOMException(`No worker checked the edit on task queue "${options.taskQueue}".`, 'TimeoutError');
      if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
      await workflow.result(workflowId).catch(() => undefined);
    }
  }
}
