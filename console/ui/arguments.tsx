/** A call's arguments, as its tool's schema says that they read. */
import type { ToolDetails } from '../../src/http/types';
import { numbersIn } from '../../src/numbers';
import { clip, isObject } from '../../src/text';
import { get } from '../api';
import { shownNumber } from '../edit/numbers';
import { narrowed, type Schema, schemaOfField, schemaOfItem } from '../edit/schema';
import { revealed } from '../format';
import { useData } from '../use-data';
import { Value } from './values';

interface CallProps {
  call: { runId: string; callId: string; tool: string };
  args: unknown;
}

/** By run and tool, since another run may have had another version of the tool. */
const schemas = new Map<string, Promise<ToolDetails>>();

/** Only numbers need the schema, which says which of them are money. Until it has come they are shown as they are. */
function useSchema({ call: { runId, callId, tool }, args }: CallProps): Schema | undefined {
  const key = JSON.stringify([runId, tool]);
  function load() {
    if (!schemas.has(key)) {
      const loading = get<ToolDetails>(['runs', runId, 'tools', tool], { call: callId });
      schemas.set(key, loading);
      loading.catch(() => schemas.delete(key));
    }
    return schemas.get(key)!;
  }
  return useData(numbersIn(args).length > 0 && key, load).data?.tool?.schema;
}

export const Arguments = (props: CallProps) => <Value value={props.args} schema={useSchema(props)} />;

/** The values alone, on one line. */
export const BriefArguments = (props: CallProps) => <>{briefsOf(props.args, useSchema(props) ?? {}).join(', ')}</>;

function briefsOf(value: unknown, given: Schema): string[] {
  const { schema } = narrowed(given, value);
  if (Array.isArray(value))
    return value.slice(0, 20).flatMap((item, index) => briefsOf(item, schemaOfItem(schema, index)));
  if (isObject(value))
    return Object.entries(value).flatMap(([name, each]) => briefsOf(each, schemaOfField(schema, name)));
  if (typeof value === 'number') return [shownNumber(value, schema)];
  return typeof value === 'string' && value ? [revealed(clip(value, 100))] : [];
}
