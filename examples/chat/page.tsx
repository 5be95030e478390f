// A chat with the support agent.
import { useChat } from '@ai-sdk/react';
import {
  type ChatAddToolApproveResponseFunction as Answer,
  type DynamicToolUIPart,
  getToolName,
  isToolUIPart,
  lastAssistantMessageIsCompleteWithApprovalResponses,
  type ToolUIPart,
  type UIMessage,
} from 'ai';
import { type ChatPage, HoldfastChatTransport } from 'holdfast/chat';
import type { ChatMetadata } from 'holdfast/http';
import { useState } from 'react';
import { createRoot } from 'react-dom/client';

type Message = UIMessage<ChatMetadata>;

const id = 'help';
const transport = new HoldfastChatTransport<Message>({ api: '/holdfast/api/agents/support/chat' });

function Call({ part, answer }: { part: ToolUIPart | DynamicToolUIPart; answer: Answer }) {
  const name = getToolName(part);
  if (part.state === 'output-denied') return <small>{name}: declined</small>;
  if (part.state !== 'approval-requested') return <small>{name}</small>;
  const { id } = part.approval;
  return (
    <fieldset>
      <legend>Please confirm: {name}</legend>
      {Object.entries(part.input as object).map(([field, value]) => (
        <p key={field}>
          {field}: {typeof value === 'string' ? value : JSON.stringify(value)}
        </p>
      ))}
      <button onClick={() => answer({ id, approved: true })}>Confirm</button>{' '}
      <button onClick={() => answer({ id, approved: false })}>Decline</button>
    </fieldset>
  );
}

function Bubble({ message: { role, parts }, answer }: { message: Message; answer: Answer }) {
  return (
    <li className={role}>
      {parts.map((part, index) => (
        <div key={index}>
          {part.type === 'text' && part.text}
          {part.type === 'file' && <small>{part.filename ?? part.mediaType}</small>}
          {isToolUIPart(part) && <Call part={part} answer={answer} />}
        </div>
      ))}
    </li>
  );
}

function Chat({ latest }: { latest: ChatPage<Message> }) {
  const { messages, setMessages, sendMessage, addToolApprovalResponse, regenerate, stop, status, error } = useChat({
    id,
    transport,
    messages: latest.messages,
    resume: true,
    sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
  });
  const [earlier, setEarlier] = useState(latest.next);
  const isReplying = status === 'submitted' || status === 'streaming';

  async function showEarlier() {
    setEarlier(undefined);
    const page = await transport.loadMessages({ chatId: id, after: earlier });
    setMessages((shown) => [...page.messages, ...shown]);
    setEarlier(page.next);
  }

  function send(form: FormData) {
    void sendMessage({ text: String(form.get('text')) });
  }

  return (
    <>
      {earlier && <button onClick={showEarlier}>Earlier messages</button>}
      <ol>
        {messages.map((message) => (
          <Bubble key={message.id} message={message} answer={addToolApprovalResponse} />
        ))}
      </ol>
      {isReplying && messages.at(-1)?.metadata?.waitingFor === 'approval' && <p>A colleague has to approve this.</p>}
      {error && (
        <p role="alert">
          Something went wrong. <button onClick={() => regenerate()}>Try again</button>
        </p>
      )}
      <form action={send}>
        <input name="text" aria-label="Message" autoComplete="off" required />
        <button>Send</button>
        {isReplying && (
          <button type="button" onClick={stop}>
            Stop
          </button>
        )}
      </form>
    </>
  );
}

createRoot(document.querySelector('main')!).render(<Chat latest={await transport.loadMessages({ chatId: id })} />);
