import type { RunPhase } from '../../src/protocol';
import { STATES } from '../wording';

export const State = ({ state }: { state: RunPhase }) => (
  <span class={`pill ${STATES[state].tone}`}>{STATES[state].text}</span>
);
