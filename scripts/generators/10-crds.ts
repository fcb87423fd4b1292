// The CustomResourceDefinitions, and the reference of their fields.
import { stringify } from 'yaml';
import { toCrd, toOpenApi, type JsonSchema, type Kind } from '../../src/api/crd.ts';
import { KINDS } from '../../src/api/kinds.ts';

const NOTICE = 'Generated from src/api by "npm run generate".';

function typeOf(schema: JsonSchema): string {
  if (schema.enum) return schema.enum.map((value) => `\`${value}\``).join(', ');
  if (schema['x-kubernetes-int-or-string']) return 'integer or string';
  if (schema.format === 'date-time') return 'time';
  if (schema.type === 'array') return `list of ${typeOf(schema.items as JsonSchema)}`;
  if (schema.additionalProperties) return `map of ${typeOf(schema.additionalProperties as JsonSchema)}`;
  const range = schema.minimum !== undefined && schema.maximum !== undefined;
  return `${schema.type ?? 'quantity'}${range ? `, ${schema.minimum} to ${schema.maximum}` : ''}`;
}

function rows(schema: JsonSchema, path: string): string[] {
  if (schema.type === 'array') return rows(schema.items as JsonSchema, `${path}[]`);
  return Object.entries((schema.properties ?? {}) as Record<string, JsonSchema>).flatMap(([name, field]) => {
    const required = path.startsWith('spec') && schema.required?.includes(name) ? ', required' : '';
    return [
      `| \`${path}.${name}\` | ${typeOf(field)}${required} | ${field.description ?? ''} |`,
      ...rows(field, `${path}.${name}`),
    ];
  });
}

function reference({ kind, shortNames, description, spec, status }: Kind): string {
  const tables = Object.entries({ spec, status }).flatMap(([path, part]) => {
    if (!part) return [];
    const schema = toOpenApi(part);
    const table = ['| Field | Type | Meaning |', '| --- | --- | --- |', ...rows(schema, path)].join('\n');
    return [`### ${kind} ${path}`, schema.description, table];
  });
  return [`## ${kind}`, `${description} Short name: \`${shortNames.join('`, `')}\`.`, ...tables]
    .filter(Boolean)
    .join('\n\n');
}

export default function generate(): Record<string, string> {
  const crds = KINDS.map((kind) => [
    `crds/${kind.plural}.yaml`,
    `# ${NOTICE}\n${stringify(toCrd(kind), { aliasDuplicateObjects: false, lineWidth: 0, version: '1.1' })}`,
  ]);
  const page = [`<!-- ${NOTICE} -->`, '# Field reference', '`kubectl explain` shows the same text.'];
  return { ...Object.fromEntries(crds), 'docs/reference.md': `${[...page, ...KINDS.map(reference)].join('\n\n')}\n` };
}
