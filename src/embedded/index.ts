export { temporalExecutable } from './executable';
export { findEmbeddedServer } from './link';
export { type Server, type ServerOptions, startServer } from './server';
export { type EmbeddedOptions, type EmbeddedServer, useEmbeddedServer } from './share';
