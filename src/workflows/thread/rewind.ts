/** A run that replaces a message goes on from the conversation before it. Leaving then cuts the thread there too. */
import { type DroppedEffect, factsField, noticeField, type Replaced } from '../../protocol';
import { listOf } from '../effects/side-effect';
import { QUERY_OF_ENDED } from '../policy/schedule';
import { type Conclusion, failure } from '../run/conclusion';
import type { Run } from '../run/run';

// Their length moves compaction, so a change to these words needs a switch.
const WORDS = {
  takenBack:
    'The user has taken back one of their messages, and all that was said after it. Disregard what is left of that above. The message starts:',
  done: 'The user has rewound this conversation to here. These actions of the dropped turns were done, and still stand:',
  unknown: 'The user has rewound this conversation to here. These actions of the dropped turns may have been done:',
  rewound: 'The user has rewound this conversation to here.',
  advice: 'Do not repeat them. Tell the user of any that no longer fits what they ask for.',
};

/** Returns a conclusion if it cannot. The thread then stays as it was. */
export async function rewind(run: Run, thread: string, replaced: Replaced): Promise<Conclusion | undefined> {
  const { host, ledger, transcript, switches } = run;
  const asked = await host.call('holdfast.rewind', { thread, replaced }, QUERY_OF_ENDED);
  if (asked.type !== 'ok')
    return failure('thread_unavailable', `Could not rewind thread "${thread}". ${asked.message}`);

  const { kept, at, notices, brief, question, firstId, effects, facts } = asked.value;
  transcript.keepEarlier(kept);
  ledger.recordDropped(effects);
  // If the run has left its input on the thread before, that is cut off too.
  run.hasLeftInput = undefined;
  if (at === 'answer' && question) transcript.append({ role: 'assistant', content: question });
  const takenBack = at === 'summary' ? [`${WORDS.takenBack} ${JSON.stringify(brief)}`] : [];
  for (const notice of new Set([...notices, ...takenBack])) transcript.tell(notice);
  // The id lets a later rewind to the same place replace this notice with its own.
  const content = effects.length > 0 ? whatStands(effects) : facts && WORDS.rewound;
  if (content)
    transcript.append({ role: 'user', content, ...noticeField(switches), id: firstId, ...factsField(facts) });
  return undefined;
}

function whatStands(effects: DroppedEffect[]): string {
  const lists = (['done', 'unknown'] as const).flatMap((status) => {
    const listed = effects.filter((each) => each.status === status);
    return listed.length > 0 ? WORDS[status] + listOf(listed) : [];
  });
  return [...lists, WORDS.advice].join('\n');
}
