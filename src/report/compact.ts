import { endOf, evenEdges, meansOver, type Resource } from './curves.ts';
import type { Curve, Report, Section } from './model.ts';

/** Samples in one section: this bounds a page's size whatever the length of its runs. */
const SAMPLE_BUDGET = 400_000;
const MAX_SAMPLES_PER_CURVE = 600;
const MIN_SAMPLES_PER_CURVE = 4;

function samplesPerCurve(curves: number): number {
  return Math.max(MIN_SAMPLES_PER_CURVE, Math.min(MAX_SAMPLES_PER_CURVE, Math.floor(SAMPLE_BUDGET / curves)));
}

function compactCurve(curve: Curve, limit: number): Curve {
  const count = Math.min(limit, curve.cpuCores.length);
  const unchanged = count === curve.cpuCores.length;
  const edges = unchanged ? [] : evenEdges(curve.startSeconds, endOf(curve), count);
  const thin = (resource: Resource, scale: number): number[] =>
    (unchanged ? curve[resource] : meansOver(edges, curve, resource).means).map(
      (value) => Math.round(value * scale) / scale,
    );
  return {
    startSeconds: curve.startSeconds,
    stepSeconds: unchanged ? curve.stepSeconds : (endOf(curve) - curve.startSeconds) / count,
    cpuCores: thin('cpuCores', 1000),
    memoryBytes: thin('memoryBytes', 10),
  };
}

function compactSection(section: Section): Section {
  if (section.kind === 'nodes') {
    const limit = samplesPerCurve(section.nodes.reduce((count, node) => count + node.bookings.length, 0));
    const nodes = section.nodes.map((node) => ({
      ...node,
      bookings: node.bookings.map((booking) => ({ ...booking, curve: compactCurve(booking.curve, limit) })),
    }));
    return { ...section, nodes };
  }
  if (section.kind === 'profiles') {
    const limit = samplesPerCurve(section.profiles.reduce((count, profile) => count + profile.runs.length, 0));
    const profiles = section.profiles.map((profile) => ({
      ...profile,
      runs: profile.runs.map((run) => ({ ...compactCurve({ ...run, startSeconds: 0 }, limit), outcome: run.outcome })),
    }));
    return { ...section, profiles };
  }
  return section;
}

/** The report with its curves thinned and rounded to what a screen can show. */
export function compact(report: Report): Report {
  return { ...report, sections: report.sections.map(compactSection) };
}
