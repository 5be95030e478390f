// A chat with the support agent.
import { useChat } from '@ai-sdk/react';
import { getToolName, isToolUIPart, type UIMessage } from 'ai';
import { type ChatPage, HoldfastChatTransport } from 'holdfast/chat';
import type { ChatMetadata } from 'holdfast/http';
import { useState } from 'react';
import { createRoot } from 'react-dom/client';

type Message = UIMessage<ChatMetadata>;

const id = 'help';
const transport = new HoldfastChatTransport<Message>({ api: '/holdfast/api/agents/support/chat' });

function Bubble({ role, parts }: Message) {
  return (
    <li className={role}>
      {parts.map((part, index) => (
        <div key={index}>
          {part.type === 'text' && part.text}
          {part.type === 'file' && <small>{part.filename ?? part.mediaType}</small>}
          {isToolUIPart(part) && <small>{getToolName(part)}</small>}
        </div>
      ))}
    </li>
  );
}

function Chat({ latest }: { latest: ChatPage<Message> }) {
  const { messages, setMessages, sendMessage, regenerate, stop, status, error } = useChat({
    id,
    transport,
    messages: latest.messages,
    resume: true,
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
          <Bubble key={message.id} {...message} />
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
