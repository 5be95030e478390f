/** `holdfast/http`: the API, the chat protocol and the console, as one fetch handler on top of the client. */
export type { ChatMetadata } from './http/chat/chunks';
export { createHandler } from './http/handler';
export type { HandlerLimits, HandlerOptions } from './http/options';
export type * from './http/types';
export { chatThread } from './http/user';
