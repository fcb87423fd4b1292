import type { Resources } from '../api/resources.ts';
import type { PlannerSettings } from '../api/settings/planner.ts';
import type { Curve } from '../profile/forecast/curve.ts';
import { flatForecast, type Forecast, forecastFrom, memoryEnvelope } from '../profile/forecast.ts';
import type { Evidence } from '../profile/run.ts';

/** All that a test asks of a node. */
export interface Demand {
  forecast: Forecast;
  requests: Resources;
  limitCores: number;
  limitBytes: number;
  /** Held from bind to end. */
  memoryBytes: number;
  /** Where memory is shared over time: its use in bytes, which may rise above `memoryBytes`. */
  memoryCurve?: Curve;
  /** The most memory that it holds at any time. */
  peakMemoryBytes: number;
  /** From being let go until its time zero. */
  lagSeconds: number;
}

interface Sized {
  requests: Resources;
  limits: Partial<Resources>;
}

/** Turns evidence into demands, working out each forecast once. */
export class Demands {
  private readonly settings: PlannerSettings;
  private readonly forecasts = new WeakMap<Evidence, Forecast>();
  private readonly envelopes = new WeakMap<Evidence, Curve | undefined>();

  constructor(settings: PlannerSettings) {
    this.settings = settings;
  }

  of({ requests, limits }: Sized, evidence: Evidence | undefined): Demand {
    const measuredBytes = Math.min(evidence?.memoryBytes ?? 0, limits.memoryBytes ?? Infinity);
    const peakMemoryBytes = Math.max(requests.memoryBytes, measuredBytes);
    const memoryCurve = evidence && this.envelope(evidence);
    return {
      forecast: evidence ? this.forecast(evidence, requests.cpuCores) : flatForecast(requests.cpuCores),
      requests,
      limitCores: limits.cpuCores ?? Infinity,
      limitBytes: limits.memoryBytes ?? Infinity,
      memoryBytes: memoryCurve ? requests.memoryBytes : peakMemoryBytes,
      memoryCurve,
      peakMemoryBytes,
      lagSeconds: evidence?.startLagSeconds ?? 0,
    };
  }

  private forecast(evidence: Evidence, requestedCores: number): Forecast {
    let forecast = this.forecasts.get(evidence);
    if (!forecast) this.forecasts.set(evidence, (forecast = forecastFrom(evidence, this.settings.aggregate)));
    return evidence.trust === 'trusted' ? forecast : forecast.atLeast(requestedCores);
  }

  private envelope(evidence: Evidence): Curve | undefined {
    if (this.settings.memory !== 'Shared' || evidence.trust !== 'trusted' || !evidence.memoryBytes) return undefined;
    if (!this.envelopes.has(evidence))
      this.envelopes.set(evidence, memoryEnvelope(evidence.runs, evidence.memoryBytes));
    return this.envelopes.get(evidence);
  }
}
