/** An error and its causes, outermost first. */
import type { Link } from './error-signs';

/** mssql, Sequelize and TypeORM each have their own word for `cause`. */
type Wrapper = Partial<Record<'cause' | 'originalError' | 'original' | 'driverError', unknown>> & {
  errors?: unknown[];
};

export function chainOf(error: unknown): Link[] {
  const chain: Link[] = [];
  for (let link = error; typeof link === 'object' && link && !chain.includes(link) && chain.length < 10;) {
    chain.push(link);
    const { cause, originalError, original, driverError, errors } = link as Wrapper;
    link = cause ?? originalError ?? original ?? driverError ?? errors?.[0];
  }
  return chain;
}
