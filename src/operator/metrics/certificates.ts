import { Gauge, type Registry } from 'prom-client';

export function certificateMetrics(registry: Registry): { expirySeconds: Gauge } {
  return {
    expirySeconds: new Gauge({
      name: 'past_certificate_expiry_timestamp_seconds',
      help: 'When the certificate that this replica serves expires. It is renewed 30 days before.',
      registers: [registry],
    }),
  };
}
