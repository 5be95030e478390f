/** A file was refused, so nothing was started or sent. */
export class FileError extends Error {
  override name = 'FileError';

  constructor(
    readonly code: 'invalid' | 'too_large' | 'too_many' | 'no_store',
    message: string,
  ) {
    super(message);
  }
}
