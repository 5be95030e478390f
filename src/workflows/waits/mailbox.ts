import {
  type FileRef,
  filesField,
  idField,
  type Inheritance,
  type KeptEvent,
  type MailRefusal,
  type NextRun,
  type SentMessage,
  type Steering,
  type UndoSignal,
} from '../../protocol';
import { hash, jsonBytes } from '../../text';
import type { Setting } from '../run/setting';

interface UserMessage {
  role: 'user';
  content: string;
  files?: FileRef[];
  id?: string;
}

export type UnreadSteering = Steering & { isInTranscript?: boolean };

export interface SavedMail {
  /** Those that the model has not read, oldest first. One with no files and no id is its text alone. */
  messages: (string | UserMessage)[];
  events: KeptEvent[];
  /** Hashes of the latest ids. */
  seen: string[];
  /** The latest events that were used up, for the run's caller to drop too. */
  taken: string[];
  /** The latest message that steered the run, until a model has read it. */
  steering?: UnreadSteering;
  /** Hashes of the ids of the latest starts that steered the run, for its thread to remember. */
  steeredBy?: string[];
  /** Those that the run has not carried out, oldest first. */
  undos?: UndoSignal[];
  /** The latest notices of a sub-agent's undos, for its caller's model. */
  undoNotices?: string[];
}

const REMEMBERED_IDS = 2_000;
const KEPT_NOTICES = 5;

const nameOf = ({ event, id }: KeptEvent): string => hash(JSON.stringify([event, id]));

/** The messages, events and requests to undo that a run has accepted and not used yet. */
export class Mailbox {
  private readonly state: SavedMail;
  private isOpen = true;
  private wasAnswered = false;
  private wasUndone = false;

  constructor(
    private readonly run: Setting,
    saved?: SavedMail,
  ) {
    this.state = { messages: [], events: [], seen: [], taken: [], ...saved };
  }

  save(): SavedMail {
    return { ...this.state };
  }

  get messages(): UserMessage[] {
    return this.state.messages.map((each) => (typeof each === 'string' ? { role: 'user', content: each } : each));
  }

  get hasMessages(): boolean {
    return this.state.messages.length > 0;
  }

  get nextUndo(): UndoSignal | undefined {
    return this.state.undos?.[0];
  }

  /** Whether an undo is to be carried out, or was carried out since the model's last reply. */
  get hasUndos(): boolean {
    return this.nextUndo !== undefined || this.wasUndone;
  }

  /** Whether the run has to stop waiting, and get back to its model. */
  get isUrgent(): boolean {
    return this.hasMessages || this.hasUndos;
  }

  /** Whether a person has said or undone something that the model did not know when it gave its last reply. */
  get hasNews(): boolean {
    return this.isUrgent || this.wasAnswered;
  }

  addMessage(message: SentMessage, nextRun?: NextRun): MailRefusal | undefined {
    const { text, files, id } = message;
    const startId = nextRun?.options.inputId === id ? id : undefined;
    const whole = { role: 'user' as const, content: text, ...filesField(files), ...idField(startId) };
    const messages = [...this.state.messages, files?.length || startId ? whole : text];
    const refusal = this.admit(id ? hash(id) : undefined, messages, 'messages that it has not read');
    if (refusal) return refusal;
    this.state.messages = messages;
    if (startId) this.state.steeredBy = [...(this.state.steeredBy ?? []), hash(startId)].slice(-REMEMBERED_IDS);
    if (nextRun) this.state.steering = { message, nextRun };
    return undefined;
  }

  addEvent(event: KeptEvent): MailRefusal | undefined {
    const events = [...this.state.events, event];
    const refusal = this.admit(nameOf(event), events, 'events that no tool has taken');
    if (!refusal) this.state.events = events;
    return refusal;
  }

  /** False if the run is ending. */
  addUndo(request: UndoSignal): boolean {
    if (this.isOpen) this.state.undos = [...(this.state.undos ?? []), request];
    return this.isOpen;
  }

  removeUndo(request: UndoSignal): void {
    this.state.undos = this.state.undos?.filter((each) => each !== request);
  }

  /** An action that the model knows of is gone, or may be. */
  recordUndone(noticesForCaller: string[] = []): void {
    this.wasUndone = true;
    if (noticesForCaller.length > 0)
      this.state.undoNotices = [...(this.state.undoNotices ?? []), ...noticesForCaller].slice(-KEPT_NOTICES);
  }

  takeWasUndone(): boolean {
    const { wasUndone } = this;
    this.wasUndone = false;
    return wasUndone;
  }

  /** A sub-agent starts with its caller's events. */
  inherit({ events = [] }: Inheritance): void {
    this.state.events = [...events, ...this.state.events];
  }

  takeMessages(): UserMessage[] {
    const { messages } = this;
    this.state.messages = [];
    this.state.steering &&= { ...this.state.steering, isInTranscript: true };
    this.wasAnswered = false;
    return messages;
  }

  /** A model has replied to the transcript. */
  recordRead(): void {
    if (this.state.steering?.isInTranscript) this.state.steering = undefined;
  }

  takeSteering(): UnreadSteering | undefined {
    const { steering } = this.state;
    this.state.steering = undefined;
    return steering;
  }

  /** Removes the latest unread message with this text. */
  takeBack(text: string): void {
    const index = this.messages.findLastIndex(({ content }) => content === text);
    this.state.messages = this.state.messages.filter((_, each) => each !== index);
  }

  /** The oldest message has answered a question. */
  recordAnswer(): void {
    this.state.messages = this.state.messages.slice(1);
    this.wasAnswered = true;
  }

  eventNamed(name: string): KeptEvent | undefined {
    return this.state.events.find(({ event }) => event === name);
  }

  takeEvent(event: KeptEvent): void {
    this.recordTaken([nameOf(event)]);
  }

  /** Takes the names that a sub-agent's mailbox has saved as `taken`. */
  recordTaken(names: string[] = []): void {
    const { state } = this;
    state.events = state.events.filter((event) => !names.includes(nameOf(event)));
    state.taken = [...state.taken, ...names].slice(-2 * this.run.rules.maxBacklog);
  }

  /** From now on a sender is told that the run has ended. */
  close(): void {
    this.isOpen = false;
  }

  private admit(name: string | undefined, backlog: unknown[], what: string): MailRefusal | undefined {
    const { maxBacklog, maxBytes } = this.run.rules;
    if (name && this.state.seen.includes(name))
      return { because: 'duplicate', message: 'The run has accepted one with this id before.' };
    if (!this.isOpen) return { because: 'ended', message: 'The run has ended.' };
    if (backlog.length > maxBacklog || jsonBytes(backlog) > maxBytes.backlog)
      return {
        because: 'backlog',
        message: `A run holds at most ${maxBacklog} ${what}, of ${maxBytes.backlog} bytes in all.`,
      };
    if (name) this.state.seen = [...this.state.seen, name].slice(-REMEMBERED_IDS);
    return undefined;
  }
}
