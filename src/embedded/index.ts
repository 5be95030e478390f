export { temporalExecutable } from './executable';
export { findEmbeddedServer } from './link';
export { type ServerProcess, type ServerOptions, startServer } from './server';
export { type EmbeddedOptions, type EmbeddedServer, useEmbeddedServer } from './share';
