// A chat with the support agent. All but the `fetch` calls is `useChat` as it comes.
import { useChat } from '@ai-sdk/react';
import { DefaultChatTransport, getToolName, isToolUIPart, type UIMessage } from 'ai';
import type { ChatMetadata } from 'holdfast/http';
import { useState } from 'react';
import { createRoot } from 'react-dom/client';

type Message = UIMessage<ChatMetadata>;
type Page = { messages: Message[]; next?: string };

const api = '/holdfast/api/agents/support/chat';
const id = 'help';

const transport = new DefaultChatTransport<Message>({
  api,
  // The server reads only the newest message, so there is no need to upload the others.
  prepareSendMessagesRequest: ({ id, messages, trigger }) => ({ body: { id, trigger, messages: messages.slice(-1) } }),
});

// `useChat`'s own `stop` only closes the stream, as closing the tab does. This cancels the run, which ends the stream.
const cancel = () => fetch(`${api}/${id}/stop`, { method: 'POST', headers: { 'content-type': 'application/json' } });

const load = async (query = ''): Promise<Page> => (await fetch(`${api}/${id}${query}`)).json();

function Bubble({ role, parts, metadata }: Message) {
  return (
    <li className={role}>
      {parts.map((part, index) => (
        <div key={index}>
          {part.type === 'text' && part.text}
          {part.type === 'file' && <small>{part.filename ?? part.mediaType}</small>}
          {isToolUIPart(part) && <small>{getToolName(part)}</small>}
        </div>
      ))}
      {metadata?.draft}
      {metadata?.waitingFor === 'approval' && <small>A colleague has to approve this.</small>}
      {metadata?.status === 'cancelled' && <small>Stopped.</small>}
    </li>
  );
}

function Chat({ latest }: { latest: Page }) {
  const { messages, sendMessage, regenerate, status, error } = useChat({
    id,
    transport,
    messages: latest.messages,
    resume: true,
  });

  const [older, setOlder] = useState<Page>({ messages: [], next: latest.next });

  async function showOlder(after: string) {
    const page = await load(`?${new URLSearchParams({ after })}`);
    setOlder({ messages: [...page.messages, ...older.messages], next: page.next });
  }

  function send(form: FormData) {
    void sendMessage({ text: String(form.get('text')) });
  }

  return (
    <>
      {older.next && <button onClick={() => showOlder(older.next!)}>Earlier messages</button>}
      <ol>
        {[...older.messages, ...messages].map((message) => (
          <Bubble key={message.id} {...message} />
        ))}
      </ol>
      {error && (
        <p role="alert">
          Something went wrong. <button onClick={() => regenerate()}>Try again</button>
        </p>
      )}
      <form action={send}>
        <input name="text" aria-label="Message" autoComplete="off" required />
        <button>Send</button>
        {(status === 'submitted' || status === 'streaming') && (
          <button type="button" onClick={cancel}>
            Stop
          </button>
        )}
      </form>
    </>
  );
}

createRoot(document.querySelector('main')!).render(<Chat latest={await load()} />);
