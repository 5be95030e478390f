import type { RunInfo } from '../agent/middleware';
import type { Authorization, Note } from '../protocol';
import type { Agents } from './agents';
import { errorText } from './error-text';
import { callUserCode, PATIENCE_MS } from './deadline';

/** Why a decision does not count, or undefined if it does. Whatever keeps the question from being asked refuses it. */
export async function whyUnauthorized(agents: Agents, asked: Authorization, run: RunInfo): Promise<string | undefined> {
  const { decision, approval } = asked;
  try {
    for (const name of asked.agents) {
      const agent = agents.find(name);
      if (!agent) return `This worker has no agent "${name}", so it cannot tell who may decide.`;
      const { authorize } = agent.definition;
      if (!authorize) continue;
      const allowed = await callUserCode('authorize', PATIENCE_MS.question, () => authorize(decision, approval, run));
      if (allowed === true) continue;
      const who = decision.by ? `from ${JSON.stringify(decision.by)}` : 'without `by`';
      const hint = approval.from
        ? " Its `authorize` also judges the user's confirmations, which have `approval.from`."
        : '';
      return `Agent "${name}" does not accept this decision ${who}.${hint}`;
    }
    return undefined;
  } catch (error) {
    return `\`authorize\` failed: ${errorText(error, 500)}`;
  }
}

export const refusalOf = ({ approval, decision, requestId }: Authorization, message: string): Note => ({
  type: 'decision_ignored',
  because: 'unauthorized',
  message,
  approvalId: approval.id,
  by: decision.by,
  requestId,
});
