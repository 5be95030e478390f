/** The schemas that users can give, and the types that follow from them. */
import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { z } from 'zod';

export type StandardSchema<Output = unknown> = StandardSchemaV1<unknown, Output>;

/** Draft 2020-12 or draft 7. */
export type JsonSchema = object & {
  readonly '~standard'?: never;
  readonly type?: unknown;
  readonly $schema?: string;
} & ({ readonly [keyword: string]: unknown } | { readonly $ref?: string });

/** A zod schema, any other Standard Schema that gives JSON Schema, or plain JSON Schema. */
export type Schema = StandardSchema | JsonSchema;

/** What a schema gives. As an intersection, it still fits `z.output` in code that is generic over zod schemas. */
export type OutputOf<Given> = z.output<Given> & UnlessZod<Given, 'output'>;
/** What a schema takes. */
export type InputOf<Given> = z.input<Given> & UnlessZod<Given, 'input'>;

type UnlessZod<Given, Side extends 'input' | 'output'> = Given extends { _zod: unknown }
  ? unknown
  : Given extends StandardSchemaV1
    ? NonNullable<Given['~standard']['types']>[Side]
    : DescribedBy<Given, Side>;

/** The type of a JSON Schema that is written in place or `as const`. What it cannot follow is `unknown`. */
export type DescribedBy<Json, Side = 'input'> = Json extends { const: infer Value }
  ? Value
  : Json extends { enum: readonly (infer Value)[] }
    ? Value
    : Json extends { type: infer Names }
      ? | OfType<Names extends readonly (infer Name)[] ? Name : Names, Json, Side>
        | (Json extends { nullable: true } ? null : never)
      : Json extends { anyOf: readonly (infer Branch)[] } | { oneOf: readonly (infer Branch)[] }
        ? DescribedBy<Branch>
        : unknown;

type OfType<Name, Json, Side> = Name extends keyof Scalars
  ? Scalars[Name]
  : Name extends 'array'
    ? (Json extends { items: infer Item; prefixItems?: never } ? DescribedBy<Item, Side> : unknown)[]
    : Name extends 'object'
      ? Json extends { properties: infer Fields }
        ? ObjectOf<
            Fields,
            | (Json extends { required: readonly (infer Key)[] } ? (string extends Key ? never : Key) : never)
            | (Side extends 'output' ? WithDefault<Fields> : never),
            Side
          >
        : Record<string, unknown>
      : unknown;

interface Scalars {
  string: string;
  number: number;
  integer: number;
  boolean: boolean;
  null: null;
}

type WithDefault<Fields> = {
  [Key in keyof Fields]: Fields[Key] extends { default: unknown } ? Key : never;
}[keyof Fields];

/** Many schemas give `null` as the default of a field whose type does not allow it. */
type FieldOf<Field, Side> =
  DescribedBy<Field, Side> | ([Field, Side] extends [{ default: null }, 'output'] ? null : never);

type ObjectOf<Fields, Needed, Side> = { -readonly [Key in keyof Fields & Needed]: FieldOf<Fields[Key], Side> } & {
  -readonly [Key in Exclude<keyof Fields, Needed>]?: FieldOf<Fields[Key], Side>;
};
