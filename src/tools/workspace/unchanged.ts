import { ToolError } from '../../agent/errors';

const KINDS: Record<string, 'permission_denied' | 'not_found' | undefined> = {
  EACCES: 'permission_denied',
  EPERM: 'permission_denied',
  EROFS: 'permission_denied',
  ENOENT: 'not_found',
};

/** For a step that has changed nothing if it fails. From a write, any error but a `ToolError` is an unknown outcome. */
export const failAs =
  (outcome: string) =>
  (cause: unknown): never => {
    if (cause instanceof ToolError) throw cause;
    const { code = '', message = String(cause) } = (cause ?? {}) as Partial<NodeJS.ErrnoException>;
    throw new ToolError(KINDS[code] ?? 'failed', `${outcome}: ${message}`, { cause });
  };
