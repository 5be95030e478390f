/** Every name and type that crosses Temporal. Histories hold these shapes: add optional fields, change none. */
export * from './activities';
export type * from './approvals';
export * from './decisions';
export type * from './json';
export * from './labels';
export type * from './messages';
export * from './names';
export type * from './notes';
export * from './outcomes';
export * from './policy';
export * from './requests';
export type * from './run';
export * from './sizes';
export * from './stored';
export * from './usage';
export type * from './waits';
export * from './mail';
export * from './shared';
