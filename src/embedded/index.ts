export { temporalExecutable } from './executable';
export { type Server, type ServerOptions, startServer } from './server';
