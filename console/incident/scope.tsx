/** What a pause or a listing is about: the fields that say it, and its words. */
import type { PauseScope } from '../../src/client';
import type { Me } from '../../src/http/types';
import { revealed } from '../format';

/** The agents to choose from. Empty if the user can name any. */
export const agentsOf = (me: Me): string[] => (me.actions.includes('any_agent') ? [] : me.agents);

export const ToolField = () => (
  <label class="field">
    <span>Tool</span>
    <input name="tool" placeholder="Any" autocapitalize="off" autocomplete="off" spellcheck={false} />
  </label>
);

/** Such as "the tool refund, in runs with tenant=acme". Names are exact, since a pause with a wrong one holds nothing. */
export function scopeWords({ tool, agent, labels = {} }: PauseScope): string {
  const pairs = Object.entries(labels).map((pair) => pair.join('='));
  const what = tool === undefined ? 'all side effects' : `the tool “${tool}”`;
  const whose = agent === undefined ? '' : ` of the agent “${agent}”`;
  return revealed(what + whose + (pairs.length > 0 ? `, in runs with ${pairs.join(' and ')}` : ''));
}
