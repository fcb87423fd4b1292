import { z } from 'zod';

/** A record whose keys must match, with a message that says what they must be. */
function recordOf(keyPattern: RegExp, keyKind: string, value: z.ZodString): z.ZodRecord<z.ZodString, z.ZodString> {
  return z.record(z.string().regex(keyPattern), value, {
    error: ({ code }) => (code === 'invalid_key' ? `is not ${keyKind}` : undefined),
  });
}

const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;
const headerValue = z.string().regex(/^[\t\x20-\x7e]*$/, 'must be one line of ASCII');

/** Files are read at each query, so that a rotated Secret needs no restart. */
export const prometheusSettingsSchema = z
  .strictObject({
    url: z
      .url({ protocol: /^https?$/, error: 'must be a URL such as http://prometheus.monitoring:9090' })
      .describe('Where the query API is, without /api/v1.'),
    bearerTokenFile: z.string().optional().describe('A file that holds a bearer token.'),
    basicAuth: z
      .strictObject({
        username: z.string().describe('The user name for basic auth.'),
        passwordFile: z.string().describe('A file that holds the password.'),
      })
      .optional(),
    caFile: z.string().optional().describe('A file of PEM certificates to trust, in place of the public ones.'),
    headers: recordOf(HEADER_NAME, 'a header name', headerValue)
      .default({})
      .describe('Extra request headers, such as X-Scope-OrgID.'),
    headerFiles: recordOf(HEADER_NAME, 'a header name', z.string())
      .default({})
      .describe('Headers whose values are secret, each with the file that holds it.'),
    labels: recordOf(/^[a-zA-Z_]\w*$/, 'a Prometheus label name', z.string())
      .default({})
      .describe('Extra labels that series must have, such as cluster: ci.'),
  })
  .refine(({ bearerTokenFile, basicAuth }) => !(bearerTokenFile && basicAuth), {
    error: 'give a bearer token or basic auth, not both',
  });

export const usageSettingsSchema = z.strictObject({
  metricsServer: z
    .strictObject({
      enabled: z.boolean().default(true).describe('Read metrics.k8s.io for nodes that no finer source covers.'),
    })
    .prefault({}),
  agent: z
    .strictObject({
      enabled: z.boolean().default(false).describe('Read the node agents, which sample every second.'),
      port: z.int().min(1).max(65_535).default(9445).describe('The port that agents listen on.'),
    })
    .prefault({}),
  prometheus: prometheusSettingsSchema.optional(),
});

export type PrometheusSettings = z.infer<typeof prometheusSettingsSchema>;
