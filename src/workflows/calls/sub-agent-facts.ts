/** What a sub-agent and its caller tell each other of outside text and of trusted origins. */
import { type Facts, markIn, type Message } from '../../protocol';
import { gather } from '../../protocol/gather';
import { ANY_VALUE, plantedWithin } from '../../protocol/planted';
import { MAX_CHARS_IN_WORKFLOW, Trust } from '../../protocol/trust';

const MAX_FROM_REPLY = 50;
const MAX_PLANTED = 200;

const joined = (one: string[] = [], other: string[] = []): string[] | undefined =>
  one.length + other.length > 0 ? [...new Set([...one, ...other])] : undefined;

/** `prepared` is what the model activity gathered. The earlier calls of the same reply have run since. */
export function factsForSubAgent(prepared: Facts, messages: Message[]): Facts {
  const reply = messages.slice(messages.findLastIndex(({ role }) => role === 'assistant'));
  const trust = new Trust();
  trust.source = prepared.untrusted ?? markIn(reply);
  // Reading the results' words again for each of hundreds of sub-agents would take too long.
  trust.read(
    reply.map((message) => ({ ...message, content: '' })),
    MAX_CHARS_IN_WORKFLOW,
  );
  return {
    ...prepared,
    untrusted: trust.source,
    origins: joined(prepared.origins, gather(trust, '', MAX_FROM_REPLY)),
    planted: plantedWithin([...trust.planted, ...(prepared.planted ?? [])], MAX_PLANTED),
  };
}

/** For the sub-agent's answer. It leaves out what the sub-agent was `given`, which its caller has already. */
export function factsOfAnswer(back: Facts | undefined, given: Facts | undefined): Facts | undefined {
  if (!back) return given && { byModel: true };
  const added = (field: 'origins' | 'planted') =>
    joined(back[field]?.filter((each) => !given?.[field]?.includes(each)));
  const planted = plantedWithin(added('planted') ?? [], MAX_PLANTED);
  return { byModel: true, untrusted: back.untrusted, origins: added('origins'), planted };
}

/** Nobody knows what a lost sub-agent has read or stored. */
export const factsOfLost = (tool: string): Facts => ({ untrusted: tool, planted: [ANY_VALUE] });
