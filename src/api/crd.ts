import { z } from 'zod';
import { GROUP, VERSION } from './names.ts';

export interface Column {
  name: string;
  type: 'string' | 'integer' | 'number' | 'boolean' | 'date';
  jsonPath: string;
  /** 1 shows it with `-o wide` only. */
  priority?: number;
}

/** A rule in the Common Expression Language, which the API server checks. */
export interface Rule {
  rule: string;
  message: string;
  /** The field to blame, relative to the rule's own, as in `.deadline`. */
  fieldPath?: string;
}

/** A namespaced kind of PAST's. */
export interface Kind {
  kind: string;
  plural: string;
  shortNames: string[];
  description: string;
  spec: z.ZodObject;
  status?: z.ZodType;
  /** `Age` is added. */
  columns: Column[];
  /** Rules over the whole object. */
  rules?: Rule[];
}

export type JsonSchema = z.core.JSONSchema.JSONSchema;

/** For `.meta()`. */
export function cel(...rules: Rule[]): Record<string, unknown> {
  return { 'x-kubernetes-validations': rules };
}

/** For `.meta()`: the API server stores the value as it is. */
export const OPAQUE = { 'x-kubernetes-preserve-unknown-fields': true };

/** For `.meta()`: a list whose items have unique values of `key`. */
export function keyedBy(key: string): Record<string, unknown> {
  return { 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': [key] };
}

/** Deleting a CRD deletes every object of its kind, so Helm, Argo CD and Flux are told not to. */
const NEVER_PRUNED = {
  'helm.sh/resource-policy': 'keep',
  'argocd.argoproj.io/sync-options': 'Prune=false,Delete=false',
  'kustomize.toolkit.fluxcd.io/prune': 'disabled',
};

/** Removes what zod says and a structural schema may not. */
function makeStructural(schema: JsonSchema): void {
  // A union has no single type, so it must be marked as opaque or as int-or-string, and checked by pattern or rule.
  delete schema.anyOf;
  delete schema.propertyNames;
  if (schema.properties) delete schema.additionalProperties;
  if (schema.format === 'date-time') delete schema.pattern;
  if (schema.maximum === Number.MAX_SAFE_INTEGER) delete schema.maximum;
  if (schema.minimum === Number.MIN_SAFE_INTEGER) delete schema.minimum;
}

export function toOpenApi(schema: z.ZodType): JsonSchema {
  return z.toJSONSchema(schema, {
    target: 'openapi-3.0',
    io: 'input',
    override: ({ jsonSchema }) => makeStructural(jsonSchema),
  });
}

export function toCrd({ kind, plural, shortNames, description, spec, status, columns, rules }: Kind): object {
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${GROUP}`, annotations: NEVER_PRUNED },
    spec: {
      group: GROUP,
      scope: 'Namespaced',
      names: { kind, listKind: `${kind}List`, plural, singular: kind.toLowerCase(), shortNames, categories: ['past'] },
      versions: [
        {
          name: VERSION,
          served: true,
          storage: true,
          ...(status && { subresources: { status: {} } }),
          additionalPrinterColumns: [
            ...columns,
            { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
          ],
          schema: {
            openAPIV3Schema: {
              type: 'object',
              description,
              required: ['spec'],
              properties: {
                apiVersion: { type: 'string' },
                kind: { type: 'string' },
                metadata: { type: 'object' },
                spec: toOpenApi(spec),
                ...(status && { status: toOpenApi(status) }),
              },
              ...(rules && cel(...rules)),
            },
          },
        },
      ],
    },
  };
}
