/** Sends a message to a run. What a person has typed stays on the page until the run has it. */
import { useRef, useState } from 'preact/hooks';
import type { RunDetails } from '../../src/http/types';
import { FilePicker, uploadsOf } from '../ui/files';
import { Form, TextField, textOf } from '../ui/form';
import { Notice } from '../ui/states';
import { refusalOf, usePost } from '../use-post';
import type { Conversation } from './conversation';

interface ComposerProps {
  run: RunDetails;
  conversation: Conversation;
  /** A question's own card takes the answer. */
  isAsking: boolean;
  onChange: () => void;
}

/** A message that no worker has taken yet. `endings` is how often the run had ended before it. */
interface Queued {
  id: string;
  text: string;
  endings: number;
}

export function Composer({ run, conversation, isAsking, onChange }: ComposerProps) {
  const poster = usePost();
  const card = useRef<HTMLDivElement>(null);
  const [queued, setQueued] = useState<Queued[]>([]);
  async function send(form: HTMLFormElement) {
    const text = textOf(form, 'text');
    const endings = conversation.endings.length;
    const body = uploadsOf(form).then((files) => ({ text, files }));
    const answer = await poster.send<{ id?: string }>(['runs', run.id, 'messages'], body);
    if (answer?.id) setQueued([...queued, { id: answer.id, text, endings }]);
    if (answer) form.reset();
    onChange();
  }
  const isLate = refusalOf(poster)?.code === 'ended';
  const isClosed = Boolean(run.endedAt) || conversation.phase === 'undoing';
  const hasText = Boolean(card.current?.querySelector('textarea')?.value.trim());
  const hint =
    run.approvals.length > 0
      ? 'The agent reads it first. What waits for approval is withdrawn unless the agent asks for it again.'
      : 'The agent reads it before its next step.';
  return (
    <>
      {queued.map((message) => (
        <QueuedMessage key={message.id} message={message} conversation={conversation} />
      ))}
      <div
        ref={card}
        class={isClosed ? 'card composer closed' : 'card composer'}
        hidden={(isClosed || isAsking) && !hasText}
      >
        <Form poster={isLate ? { busy: false } : poster} submit="Send" onSubmit={send}>
          <TextField draft={`message ${run.id}`} name="text" label="Send a message" hint={hint} required />
          <FilePicker />
          {(isLate || (isClosed && !poster.busy && !poster.error)) && (
            <Notice tone="bad">This message was not sent: the run had ended.</Notice>
          )}
        </Form>
      </div>
    </>
  );
}

function QueuedMessage({
  message: { id, text, endings },
  conversation,
}: {
  message: Queued;
  conversation: Conversation;
}) {
  const delivery = conversation.deliveries.get(id);
  if (delivery && !delivery.refusal) return null;
  const refusal = delivery?.refusal ?? (conversation.endings.length > endings && 'The run ended first.');
  return (
    <Notice tone={refusal ? 'bad' : 'warn'}>
      {refusal
        ? `Your message was not delivered. ${refusal}`
        : 'Your message waits for a worker. You need not send it again.'}
      {`\n“${text}”`}
    </Notice>
  );
}
